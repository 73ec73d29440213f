import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from deciban.compiled import kernel

@kernel(allocates=True)
def squares(count):
    return np.arange(count) ** 2

print(squares(4).tolist(), "numba.np.linalg" in sys.modules)
"""


def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    runs = [subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True) for _ in range(2)]
    assert runs == ["[0, 1, 4, 9] True\n", "[0, 1, 4, 9] False\n"]

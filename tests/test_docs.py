"""The examples in the README and the docs run, in order, in a scratch folder that holds examples/.

`python` blocks must not raise, `pycon` blocks are doctests, and the `$` lines of `console` blocks run in
bash. Where output is shown it must match, with `...` for anything. `sh` blocks are not run.
"""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import deciban

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())
]


def check_console(block):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in COMMAND.findall(block):
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=environment)
        printed = done.stderr + done.stdout if done.returncode else done.stdout
        assert shown.strip() or done.returncode == 0, f"$ {command}\n{printed}"
        matches = not shown.strip() or doctest.OutputChecker().check_output(shown, printed, FLAGS)
        assert matches, f"$ {command}\n{printed}"


def check_pycon(block, names):
    test = doctest.DocTestParser().get_doctest(block, names, "block", None, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
    names.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "console":
            check_console(block)
        elif language == "pycon":
            check_pycon(block, names)
        else:
            exec(block, names)


def test_the_api_reference_is_current_and_complete():
    page = runpy.run_path(ROOT / "docs" / "make_api.py")["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), "Run python docs/make_api.py."
    assert [name for name in deciban.__all__ if f"db.{name}" not in page] == []

"""A call in a process of its own, for a library that aborts, prints or spins for ever on a damaged file."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

Result = TypeVar("Result")


def run_apart(call: Callable[[], Result], seconds: int, memory: int) -> Result:
    """Return or raise what the call does, or raise ChildProcessError if it dies or passes its limits.

    `seconds` are of CPU time, so a busy machine changes nothing.
    """
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((call, seconds, memory)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        check=False,
    )
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        in_python = child.returncode == 1 and last_words
        raise ChildProcessError(in_python or "its reader crashed, or ran out of time or memory")
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return cast(Result, outcome)


def _serve() -> None:
    call, seconds, memory = pickle.load(sys.stdin.buffer)
    if sys.platform != "win32":
        import resource

        limits = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_DATA: memory, resource.RLIMIT_CORE: 0}
        for kind, most in limits.items():
            with suppress(ValueError):  # the user's own limit is lower
                resource.setrlimit(kind, (most, most))
    try:
        outcome = call()
    except Exception as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()

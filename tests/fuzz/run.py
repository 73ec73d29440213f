"""Feed damaged files to every reader, and keep those that end in anything but an answer or a DecibanError.

    python -m tests.fuzz.run --minutes 2 [TARGET ...]

Numba's kernels check no bounds. To make them, set NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own.
"""

import argparse
import multiprocessing
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

from deciban import DecibanError
from deciban.compiled import compile_listeners
from tests.fuzz.targets import TARGETS, damaged_file, good_files, use

CASE_CPU_SECONDS, CASE_WALL_SECONDS, MEMORY = 5, 300, 3 << 30


def keep(finds, target, number, cause, details):
    """Save and print the first case of each cause."""
    folder = finds / target / "".join(letter if letter.isalnum() else "-" for letter in cause)[:90]
    if not folder.exists():
        folder.mkdir(parents=True)
        name, content = damaged_file(target, number)
        (folder / name).write_bytes(content)
        (folder / "report").write_text(f"Case {number}\n{details}", errors="replace")
        print(f"  {target} {number}: {cause}", flush=True)


def _cause(error):
    ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "deciban" in frame.filename]
    last = (ours or traceback.extract_tb(error.__traceback__))[-1]
    return f"{type(error).__name__} in {Path(last.filename).stem}.{last.name}"


def _cpu_seconds():
    return sum(os.times()[:4])  # with those of child processes


def work(target, seconds, finds, scratch, number, accepted, spent):
    """Run cases until the time is spent. A hang or an abort ends the process, with `number` at its case."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", UserWarning)  # deciban's own notes
    compile_listeners.append(lambda: signal.setitimer(signal.ITIMER_PROF, 0))
    for at, good in enumerate(good_files(target)):
        use(target, scratch / f"good-{at}", *good)
    with open(scratch / "noise", "w") as noise, open(scratch / "noise", errors="replace") as heard:
        os.dup2(noise.fileno(), 2)
        while spent.value < seconds:
            number.value += 1
            start, case = _cpu_seconds(), damaged_file(target, number.value)
            signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS)
            signal.alarm(CASE_WALL_SECONDS)
            try:
                use(target, scratch / "case", *case)
                accepted.value += 1
            except DecibanError:
                pass
            except BaseException as error:  # a Rust panic is no Exception
                keep(finds, target, number.value, _cause(error), traceback.format_exc())
            if printed := heard.read():
                keep(
                    finds, target, number.value, f"noise: {re.sub(r'[^A-Za-z ]', '', printed)[:80]}", printed
                )
            shutil.rmtree(scratch / "case")
            spent.value += _cpu_seconds() - start


def fuzz(target, seconds, first, finds):
    context = multiprocessing.get_context("spawn")
    number, accepted = context.RawValue("q", first - 1), context.RawValue("q", 0)
    spent = context.RawValue("d", 0)
    while spent.value < seconds:
        with tempfile.TemporaryDirectory() as scratch:
            arguments = target, seconds, finds, Path(scratch), number, accepted, spent
            (worker := context.Process(target=work, args=arguments)).start()
            worker.join()
            if not (noise := Path(scratch, "noise")).exists():
                sys.exit(f"The good files of {target} failed.")
            if worker.exitcode:
                cause = f"exit {worker.exitcode} at case {number.value}"
                keep(finds, target, number.value, cause, noise.read_text(errors="replace")[-2000:])
                spent.value += CASE_CPU_SECONDS
    cases = number.value - first + 1
    print(f"{target}: {spent.value:.0f} CPU seconds, {cases:,} cases, {accepted.value:,} read", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=1, help="of CPU time, for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--finds", type=Path, default="build/fuzz", help="where failing cases are kept")
    given = parser.parse_args()
    for target in given.targets:
        fuzz(target, 60 * given.minutes, given.first, given.finds)
    sys.exit(any((given.finds / target).exists() for target in given.targets))


if __name__ == "__main__":
    main()

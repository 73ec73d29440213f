"""What every suite shares: the data's folder, a stopwatch and a line of results."""

import os
import subprocess
import sys
import time
from pathlib import Path

DECIBAN = str(Path(sys.executable).with_name("deciban"))


def data_folder():
    if not os.environ.get("DECIBAN_DATA"):
        sys.exit("Set DECIBAN_DATA to the folder of reference data sets; docs/benchmarks.md lists them.")
    return Path(os.environ["DECIBAN_DATA"])


def best_time(job, repeats=5, budget=5.0):
    """The least wall time of a few runs, in seconds. A slow job stops repeating once `budget` is spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def process_time(*command, repeats=5):
    """The least wall time of a whole process."""
    arguments = [str(part) for part in command]
    return best_time(lambda: subprocess.run(arguments, check=True, capture_output=True), repeats, budget=15)


def seconds(value):
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}"


def report(job, ours, peer, theirs):
    """Print one comparison as a row of a Markdown table."""
    print(f"| {job} | {seconds(ours)} | {peer} | {seconds(theirs)} | {ratio(theirs / ours)} |", flush=True)


def ratio(value):
    return f"{value:,.1f}×" if value >= 0.2 else f"{value:.2g}×"

"""Every command as a whole process, on a tiny, a usual and a ten-times input: `python -m benchmarks.wide`.

Name parts to run only those: shapes, models, networks, records, mail, programs.
"""

import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks import wide_inputs as inputs
from benchmarks.timing import DECIBAN, ratio

EXAMPLES = Path(__file__).parent.parent / "examples"
PEER = shlex.join([sys.executable, "-P", str(Path(__file__).with_name("wide_peers.py"))])
PATIENCE = 60  # seconds, after which a peer is stopped
# A child's peak memory starts at its parent's, so a small process stands between.
WATCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1000, os.waitstatus_to_exitcode(status))
"""


def measure(command):
    """Seconds, megabytes at the peak, and the exit status. A quick command gets the better of two runs."""
    runs = []
    while len(runs) < 2 and sum(run[0] for run in runs) < 3:
        printed = subprocess.check_output([sys.executable, "-Sc", WATCHER, "sh", "-c", command])
        runs.append(tuple(map(float, printed.split())))
    return min(runs)


def cell(command, peer=None, fresh=""):
    verdicts = (0, 1, 2) if command.startswith("mail check") else (0,)
    seconds, megabytes, status = measure(f"{fresh}{shlex.quote(DECIBAN)} {command}")
    assert status in verdicts, command
    if peer is None:
        return f"{seconds:.2f} s, {megabytes:,.0f} MB"
    theirs, their_megabytes, status = measure(f"timeout {PATIENCE} {peer}")
    if status not in verdicts and theirs < PATIENCE:
        return f"{seconds:.2f} s, {megabytes:,.0f} MB; the peer fails"
    bound = "over " * (theirs >= PATIENCE)
    return f"{seconds:.2f} s, {megabytes:,.0f} / {their_megabytes:,.0f} MB, {bound}{ratio(theirs / seconds)}"


def sweep(title, sizes, jobs):
    """Print a row for each (job, command, peer's command) that `jobs(size)` yields, with a cell a size."""
    rows = defaultdict(list)
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for job, *commands in jobs(size):
                rows[job].append(cell(*commands))
    for job, cells in rows.items():
        print(
            f"| `{job}` | {title.format(' / '.join(f'{size:,}' for size in sizes))} |",
            *(f"{text} |" for text in cells),
            flush=True,
        )


def train_and_predict(make, name, rows):
    inputs.write(make(rows), name)
    yield "train", f"train {name} -o model", f"{PEER} train {name}"
    yield "predict", f"predict model {name} -o out.csv", f"{PEER} predict {name}"


def shapes():
    for title, make, tiny, usual in [
        ("{} texts of 30 words", inputs.texts, 50, 50_000),
        ("{} texts of 3 words", partial(inputs.texts, words=3), 50, 200_000),
        ("{} texts of 20,000 words", partial(inputs.texts, words=20_000), 10, 100),
        ("{} Cyrillic texts", partial(inputs.texts, letters=inputs.CYRILLIC), 50, 20_000),
        ("{} CJK texts", partial(inputs.texts, letters=inputs.CJK), 50, 10_000),
        ("{} texts in 500 classes", partial(inputs.texts, classes=500), 1000, 20_000),
        ("{} rows of 12 columns", inputs.table, 50, 100_000),
        ("{} rows of 500 numbers", partial(inputs.table, numbers=500, categories=0), 50, 5000),
    ]:
        sweep(title, (tiny, usual, 10 * usual), partial(train_and_predict, make, "rows.csv"))
    sweep("{} rows in Excel", (50, 10_000, 100_000), partial(train_and_predict, inputs.table, "rows.xlsx"))


def models():
    def jobs(rows):
        inputs.write(inputs.texts(rows), "rows.csv")
        inputs.write(inputs.texts(rows // 10 + 20), "more.csv")
        cell("train rows.csv -o model", f"{PEER} train rows.csv")
        yield "predict --text", "predict model --text 'so on'", f"{PEER} one_text 'so on'"
        yield "explain", "explain model 'so on'", f"{PEER} one_text 'so on'"
        yield "evaluate", "evaluate rows.csv", f"{PEER} evaluate rows.csv"
        yield "inspect", "inspect model"
        yield "update", "update model more.csv -o larger"
        yield "forget", "forget larger more.csv -o out"
        yield "merge", "merge model larger -o out"
        yield "calibrate", "calibrate model more.csv -o out"

    sweep("a model of {} texts", (50, 30_000, 300_000), jobs)


def networks():
    def jobs(parents, reach, variables):
        inputs.write(inputs.network(variables, parents, reach), "net.bif")
        last = f"v{variables - 1}=a"
        yield "network query", f"network query net.bif -g {last}", f"{PEER} query net.bif {last}"
        yield (
            "network most-probable",
            f"network most-probable net.bif -g {last}",
            f"{PEER} most_probable net.bif {last}",
        )
        if parents > 1:
            yield "network convert", "network convert net.bif -o out.xdsl", f"{PEER} convert net.bif"
            yield "network explain", f"network explain net.bif -t v1 -g {last} -g v3=b"
            yield "network next", f"network next net.bif -t v1 -g {last}"
            yield "network inspect", "network inspect net.bif"

    sweep("a chain of {} variables", (10, 1000, 10_000), partial(jobs, 1, 1))
    sweep("{} variables of 5 parents", (10, 100, 1000), partial(jobs, 5, 16))


def records():
    def jobs(rows):
        inputs.write(inputs.network(30, 2, 6), "net.bif")
        inputs.write(cases := inputs.records("net.bif", rows), "rows.csv")
        inputs.write(cases[:, ::3], "cases.csv")
        inputs.write(inputs.pump_log(rows), "log.csv")
        yield (
            "network sample",
            f"network sample net.bif -n {rows} -o out.csv",
            f"{PEER} sample net.bif {rows}",
        )
        yield "network learn", "network learn rows.csv -o out.yaml", f"{PEER} learn rows.csv"
        yield "network predict", "network predict net.bif cases.csv -t v1 -o out.csv"
        yield "network track", f"network track {EXAMPLES}/pump.yaml log.csv -o out.csv"

    sweep("{} rows", (100, 100_000, 1_000_000), jobs)


def mail():
    def jobs(messages):
        for label, name in enumerate(("spam", "ham")):
            inputs.write(inputs.mailbox(messages // 2, label), name)
        bogofilter = "bogofilter -C -d theirs -M"
        learning = f"sh -c 'rm -rf theirs; mkdir theirs; {bogofilter} -s -I spam; {bogofilter} -n -I ham'"
        # Learning twice counts once, so each run starts from nothing.
        yield "mail learn", "mail learn --spam spam --ham ham --store ours", learning, "rm -rf ours; "
        yield "mail check", "mail check spam --store ours", f"{bogofilter} -TT -I spam"

    sweep("{} messages", (20, 2000, 20_000), jobs)


def programs():
    def jobs(rows):
        inputs.write(inputs.logistic_rows(rows), "rows.csv")
        model = EXAMPLES / "programs" / "logistic.py"
        yield "infer", f"infer {model} --data rows.csv", f"{PEER} infer {model} rows.csv"

    sweep("a logistic regression on {} rows", (50, 5000, 50_000), jobs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shapes, models, networks, records, mail, programs)}
    for name in sys.argv[1:] or parts:
        parts[name]()

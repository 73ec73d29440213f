"""Learning networks against pyAgrum and pgmpy: python -m benchmarks.learning [PART…] [NETWORK…]

Parts: tables, em, structure, wide; and, only when named, the slow pgmpy-structure and miic. Ours and pgmpy
start from a pandas frame of categoricals. pyAgrum reads a CSV file that was written beforehand, which is
quicker than handing it the frame. Its search for arcs is timed on one thread and on all, and the better kept.
"""

import functools
import logging
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pyagrum as gum

import deciban as db
from benchmarks.network_shapes import Case, dense
from benchmarks.timing import best_time, data_folder, report
from tests.network.equivalence import distance

SCRATCH = tempfile.TemporaryDirectory()
PATIENCE = 40  # seconds after which pgmpy's search is stopped, which gives a lower bound on its time


@functools.cache
def both(name):
    """The network, under names that both can read, as each of them loads it."""
    path = str(Path(SCRATCH.name) / f"{name}.bif")
    db.Network.load(data_folder() / "networks" / f"{name}.bif.gz").save(path)
    return db.Network.load(path), gum.loadBN(path)


def records(name, rows, blank=0.0):
    """A sample as a pandas frame, and the same as a CSV file."""
    generator, path = np.random.default_rng(7), str(Path(SCRATCH.name) / "records.csv")
    frame = both(name)[0].sample(rows, seed=77)
    if blank:
        kept = {column: pl.Series(generator.random(rows) >= blank) for column in frame.columns}
        frame = frame.select(pl.when(keep).then(column) for column, keep in kept.items())
    frame.write_csv(path, null_value="?")
    return frame.to_pandas(), path


def once(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def tables(name):
    from pgmpy.models import DiscreteBayesianNetwork

    (network, theirs), (frame, path) = both(name), records(name, 1_000_000)

    def with_pgmpy():
        model = DiscreteBayesianNetwork(
            [(one, child) for child, own in network.parents.items() for one in own]
        )
        model.fit(frame)

    def with_pyagrum():
        learner = gum.BNLearner(path, theirs)
        learner.useSmoothingPrior(1)
        learner.learnParameters(theirs.dag())

    ours = best_time(lambda: network.learn(frame, alpha=1), 3)
    report(f"{name}, tables", ours, "pgmpy", best_time(with_pgmpy, 2, 2))
    report(f"{name}, tables", ours, "pyAgrum", once(with_pyagrum)[0])


def em(name):
    """The time of an iteration, for each row: ours on 20,000 rows, and pyAgrum's on 200."""
    network, theirs = both(name)
    frame, _ = records(name, 20_000, 0.2)
    ticks = []
    network.learn(frame, alpha=1, iterations=6, progress=lambda *_: ticks.append(time.perf_counter()))
    learner = gum.BNLearner(records(name, 200, 0.2)[1], theirs, ["?"])
    learner.useSmoothingPrior(1)
    learner.useEM(1e-12)
    learner.EMsetMaxIter(2)
    taken = once(lambda: learner.learnParameters(theirs.dag()))[0] / learner.EMnbrIterations()
    report(f"{name}, EM iteration, a row", np.median(np.diff(ticks)) / len(frame), "pyAgrum", taken / 200)


def _against(name, network, frame, peer, *jobs):
    """Each of the peer's `jobs` gives the parents that it found, or None if it was stopped."""
    db.Network.from_records(both("asia")[0].sample(50))  # loads the kernels
    ours, learnt = once(lambda: db.Network.from_records(frame))
    theirs, parents = min(map(once, jobs), key=lambda outcome: outcome[0])
    outcome = "stopped" if parents is None else f"distance {distance(network.parents, parents)}"
    label = f"{name}, structure (distance {distance(network.parents, learnt.parents)})"
    report(label, ours, f"{peer} ({outcome})", theirs)


def _pyagrum_jobs(*source, miic=False):
    def parents(threads):
        learner = gum.BNLearner(*source)
        learner.setNumberOfThreads(threads)
        if miic:
            learner.useMIIC()
        else:
            learner.useGreedyHillClimbing()
            learner.useScoreBIC()
        graph, name = learner.learnDAG(), learner.nameFromId
        return {name(at): list(map(name, graph.parents(at))) for at in graph.nodes()}

    return [functools.partial(parents, threads) for threads in (1, gum.getNumberOfLogicalProcessors())]


def structure(name, miic=False):
    (network, theirs), (frame, path) = both(name), records(name, 100_000)
    peer = "pyAgrum MIIC" if miic else "pyAgrum hill climbing"
    _against(name, network, frame, peer, *_pyagrum_jobs(path, theirs, miic=miic))


def wide(columns):
    """Arcs from 2,000 rows of a random network with two parents a variable. Both sides read the file."""
    network, path = db.Network(Case(*dense(columns, 2), SCRATCH.name).nodes), f"{SCRATCH.name}/wide.csv"
    network.sample(2000).write_csv(path)
    _against(f"{columns} columns", network, path, "pyAgrum hill climbing", *_pyagrum_jobs(path))


def pgmpy_structure(name):
    from pgmpy.causal_discovery import HillClimbSearch

    frame = records(name, 100_000)[0]

    def job():
        search = HillClimbSearch("bic-d", return_type="dag", show_progress=False)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(PATIENCE)
        try:
            graph = search.fit(frame).causal_graph_
        except KeyboardInterrupt:
            return None
        finally:
            signal.alarm(0)
        return {variable: list(graph.predecessors(variable)) for variable in graph}

    _against(name, both(name)[0], frame, "pgmpy hill climbing", job)


PARTS = {
    "tables": tables,
    "em": em,
    "structure": structure,
    "wide": wide,
    "miic": functools.partial(structure, miic=True),
    "pgmpy-structure": pgmpy_structure,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    names = [word for word in sys.argv[1:] if word not in PARTS] or ["alarm", "insurance", "hepar2"]
    for part in [word for word in sys.argv[1:] if word in PARTS] or ["tables", "em", "structure", "wide"]:
        for name in (30, 200) if part == "wide" else names:
            PARTS[part](name)

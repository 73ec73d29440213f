"""Networks against pyAgrum and pgmpy: python -m benchmarks.networks [PART…] [NETWORK…]

Parts: shapes (see `network_shapes`), marginals, beliefs, target, table, sampling, load, process.
Both sides get the same cases, each a new
15% of the variables of a forward sample. Ours reads every probability into dicts; pyAgrum only fetches its
tensors. In `beliefs` ours reads `answer[variable][state]` for every state, and pyAgrum makes lists.
pyAgrum's figure is the best of its engines, reused between queries, on one thread or all.
"""

import functools
import importlib.util
import random
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import polars as pl
import pyagrum as gum

import deciban as db
from benchmarks.network_shapes import SHAPES, shapes
from benchmarks.timing import DECIBAN, best_time, data_folder, process_time, report

FOLDER = data_folder() / "networks"
SCRATCH = tempfile.TemporaryDirectory()
# Without pruning, these networks' trees take gigabytes.
TOO_WIDE = {"munin1", "link"}
# Where inference is quick enough for the reading to show.
TIMED_BY_STATE = ["alarm", "andes", "hepar2", "pathfinder", "pigs"]


@functools.cache
def both(name):
    """One file that both can read, and the network as each of them loads it."""
    path = str(Path(SCRATCH.name) / f"{name}.bif")
    with warnings.catch_warnings(action="ignore"):
        db.Network.load(FOLDER / f"{name}.bif.gz").save(path)
    return path, db.Network.load(path), gum.loadBN(path)


def cases(network, count):
    """Each a target and its findings."""
    chooser, made = random.Random(1), []
    for row in network.sample(count, seed=1).iter_rows(named=True):
        target, *seen = chooser.sample(network.variables, 1 + max(1, round(0.15 * len(row))))
        made.append((target, {name: row[name] for name in seen}))
    return made


def each(job, work):
    start = time.perf_counter()
    for case in work:
        job(*case)
    return (time.perf_counter() - start) / len(work)


def their_query(engine, names, target, given, listed=False):
    if names is None:
        engine.setTargets({target})
    engine.setEvidence(given)
    if listed:
        return [engine.posterior(name).tolist() for name in names]
    return [engine.posterior(name) for name in names or [target]]


def their_best(name, work, everything, listed=False):
    _, network, theirs = both(name)
    kinds = [gum.LazyPropagation]
    if name not in TOO_WIDE:
        kinds.append(gum.ShaferShenoyInference)
    if not everything and name != "link":
        kinds.append(gum.VariableElimination)
    trials = []
    for kind in kinds:
        for threads in (1, gum.getNumberOfLogicalProcessors()):
            engine = kind(theirs)
            engine.setNumberOfThreads(threads)
            names = network.variables if everything else None
            job = functools.partial(their_query, engine, names, listed=listed)
            trials.append((each(job, work[:2]), kind.__name__, job))
    trials.sort(key=lambda trial: trial[0])
    return min((each(job, work), kind) for _, kind, job in trials[: 1 if name in TOO_WIDE else 2])


def queries(name, everything, by_state=False):
    network = both(name)[1]
    work = cases(network, 5 if everything and name in TOO_WIDE else 12 if len(network.nodes) > 40 else 40)

    def ours(target, given):
        answer = network.query(None if everything else target, given)
        if by_state:
            return [answer[variable][state] for variable, own in network.states.items() for state in own]
        return answer.marginals

    each(ours, work[:2])
    mine = min(each(ours, work) for _ in range(3))  # no answer, nor any plan for its findings, is kept
    theirs, kind = their_best(name, work, everything, by_state)
    job = "state by state" if by_state else "all marginals" if everything else "one target"
    report(f"{name}, {job}", mine, kind, theirs)
    return theirs / mine


def table(name):
    network = both(name)[1]
    work = cases(network, 100_000)
    frame = pl.DataFrame([given for _, given in work], schema=dict.fromkeys(network.variables, pl.String))
    mine = best_time(lambda: network.query_table(frame)) / len(work)
    theirs, kind = their_best(name, work[:60], True)
    report(f"{name}, a row of 100,000", mine, kind, theirs)


def pgmpy_times(path, given, count=20_000):
    from pgmpy.factors.discrete import State
    from pgmpy.readwrite import BIFReader
    from pgmpy.sampling import BayesianModelSampling

    sampler = BayesianModelSampling(BIFReader(path).get_model())
    findings = [State(*finding) for finding in given.items()]
    jobs = (sampler.forward_sample, functools.partial(sampler.likelihood_weighted_sample, findings))
    return [best_time(functools.partial(job, size=count, show_progress=False), 2) / count for job in jobs]


def sampling(name):
    path, network, theirs = both(name)
    given, count, few = cases(network, 1)[0][1], 1_000_000, 10_000

    def their_weighting():
        engine = gum.WeightedSampling(theirs)
        engine.setEvidence(given)
        engine.setEpsilon(1e-300)
        engine.setMinEpsilonRate(0)
        engine.setMaxIter(few)
        engine.makeInference()
        assert engine.nbrIterations() >= few

    peers = {
        "pyAgrum": [
            best_time(lambda: gum.BNDatabaseGenerator(theirs).drawSamples(few), 2) / few,
            best_time(their_weighting, 2) / few,
        ]
    }
    if importlib.util.find_spec("pgmpy"):
        peers["pgmpy"] = pgmpy_times(path, given)
    jobs = {
        "a forward sample": lambda: network.sample(count),
        "a weighted sample": lambda: network.query(given=given, method="weighting", samples=count).marginals,
    }
    for place, (job, ours) in enumerate(jobs.items()):
        peer = min(peers, key=lambda peer: peers[peer][place])
        report(f"{name}, {job}", best_time(ours, 4) / count, peer, peers[peer][place])


def load(name):
    path, network, _ = both(name)
    target, given = cases(network, 1)[0]
    mine = best_time(lambda: db.Network.load(path).query(target, given).marginals, 3, 0.3)
    theirs = best_time(
        lambda: their_query(gum.LazyPropagation(gum.loadBN(path)), None, target, given), 3, 0.3
    )
    report(f"{name}, load and first answer", mine, "LazyPropagation", theirs)
    return theirs / mine


def process(name):
    path, network, _ = both(name)
    target, given = cases(network, 1)[0]
    flags = [f"--given={variable}={state}" for variable, state in given.items()]
    script = (
        f"import pyagrum as gum; engine = gum.LazyPropagation(gum.loadBN({path!r})); "
        f"engine.setEvidence({given!r}); print(engine.posterior({target!r}))"
    )
    mine = process_time(DECIBAN, "network", "query", path, "--target", target, *flags, repeats=3)
    report(f"{name}, whole process", mine, "pyAgrum", process_time(sys.executable, "-c", script, repeats=3))


def main(arguments):
    everything = sorted(path.name.split(".")[0] for path in FOLDER.glob("*.bif.gz"))
    parts = {
        "shapes": (shapes, list(SHAPES)),  # first, since a process that has used Polars cannot fork
        "marginals": (functools.partial(queries, everything=True), everything),
        "beliefs": (functools.partial(queries, everything=True, by_state=True), TIMED_BY_STATE),
        "target": (functools.partial(queries, everything=False), everything),
        "table": (table, ["alarm"]),
        "sampling": (sampling, ["alarm"]),
        "load": (load, everything),
        "process": (process, ["alarm"]),
    }
    for part in [part for part in parts if part in arguments] or parts:
        job, names = parts[part]
        named = [name for name in (SHAPES if part == "shapes" else everything) if name in arguments]
        ratios = [job(name) for name in named or names]
        if all(ratios):
            print(f"| {part}, geometric mean | | | | {statistics.geometric_mean(ratios):.1f}× |")


if __name__ == "__main__":
    main(sys.argv[1:])

"""Generated networks of extreme shapes, beside pyAgrum: python -m benchmarks.networks shapes [SHAPE…]

Each figure comes from a process of its own, on one thread, with how far its peak memory grew. A job is
stopped after 2 s of CPU time. Questions go to a network that was built beforehand, but asked nothing yet.
"""

import gc
import multiprocessing
import os
import resource
import signal
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum as gum

from benchmarks.timing import best_time, ratio, seconds
from deciban.network import Network, Node

PATIENCE, SAMPLES, CASES, PAIRS = 2, 1000, 50, 20


def chain(count):
    return 3, [[at - 1] if at else [] for at in range(count)]


def star(count):
    return 3, [[0] if at else [] for at in range(count)]


def grid(side):
    return 2, [[at - 1] * (at % side > 0) + [at - side] * (at >= side) for at in range(side * side)]


def dense(count, parents):
    random = np.random.default_rng(0)
    return 2, [random.permutation(at)[:parents].tolist() for at in range(count)]


def table(parents):
    return 4, [[]] * parents + [list(range(parents))]


SHAPES = {
    "chain-100": partial(chain, 100),
    "chain-1000": partial(chain, 1000),
    "chain-10000": partial(chain, 10_000),
    "star-3000": partial(star, 3000),
    "grid-12": partial(grid, 12),
    "dense-50": partial(dense, 50, 4),
    "table-262144": partial(table, 8),
}


class Case:
    """A network's nodes, findings on 15% of them, and a target at the other end."""

    def __init__(self, size, parents, folder):
        random, states = np.random.default_rng(1), tuple("abcd"[:size])
        names = [f"v{at}" for at in range(len(parents))]
        self.nodes = [
            Node(
                name, states, tuple(names[at] for at in own), random.dirichlet([2] * size, [size] * len(own))
            )
            for name, own in zip(names, parents, strict=True)
        ]
        self.names, self.target, self.path = names, names[0], str(Path(folder, "shape.bif"))
        self.given = {name: states[random.integers(size)] for name in names[:2:-7]}
        self.some, self.hidden = names[:3], [name for name in names[1:] if name not in self.given]
        self.cases = [{name: states[random.integers(size)] for name in self.given} for _ in range(CASES)]
        self.pairs = [random.permutation(self.hidden)[:2].tolist() for _ in range(PAIRS)]
        Network(self.nodes).save(self.path)


def our_jobs(case):
    given, target = case.given, case.target
    return {
        "build": lambda _: Network(case.nodes),
        "load": lambda _: Network.load(case.path),
        "save": lambda network: network.save(case.path + ".ours.bif"),
        "one target": lambda network: network.query(target, given).marginals,
        "all marginals": lambda network: network.query(given=given).marginals,
        "most probable": lambda network: network.most_probable(given=given),
        "marginal MAP": lambda network: network.most_probable(case.some, given),
        "reasons": lambda network: network.explain(target, given),
        f"{SAMPLES:,} samples": lambda network: network.sample(SAMPLES),
        f"{CASES} cases": lambda network: network.query_table(case.cases, target),
        f"{PAIRS} d-separations": lambda network: [network.d_separated(*pair, given) for pair in case.pairs],
        "rank tests": lambda network: network.next_tests(target, given),
    }


def their_network(nodes):
    network = gum.BayesNet()
    network.beginTopologyTransformation()
    for place, node in enumerate(nodes):  # with no place given, each takes longer than the last
        network.add(gum.LabelizedVariable(node.name, "", list(node.states)), place)
        for parent in node.parents[::-1]:
            network.addArc(parent, node.name)
    network.endTopologyTransformation()
    for node in nodes:
        network.cpt(node.name).fillWith(node.table.ravel().tolist())
    return network


def their_jobs(case):
    given, target = case.given, case.target

    def engine(network, findings, targets=()):
        made = gum.LazyPropagation(network)
        if targets:
            made.setTargets(set(targets))
        made.setEvidence(findings)
        return made

    def marginal_map(network):
        made = engine(network, given, [target])
        made.addJointTarget(set(case.some))
        return made.jointPosterior(set(case.some)).argmax()

    def in_turn(network, updates, names):
        made = engine(network, {} if names == [target] else given, names)
        for findings in updates:
            made.updateEvidence(findings)
            for name in names:
                made.posterior(name)

    states = range(len(case.nodes[0].states))
    jobs = [
        lambda _: their_network(case.nodes),
        lambda _: gum.loadBN(case.path),
        lambda network: gum.saveBN(network, case.path + ".theirs.bif"),
        lambda network: engine(network, given, [target]).posterior(target),
        lambda network: list(map(engine(network, given).posterior, case.names)),
        lambda network: engine(network, given).mpe(),
        marginal_map,
        lambda network: in_turn(network, [{}, *({name: given[name]} for name in given)], [target]),
        lambda network: gum.BNDatabaseGenerator(network).drawSamples(SAMPLES),
        lambda network: in_turn(network, case.cases, [target]),
        lambda network: [network.isIndependent([a], [b], list(given)) for a, b in case.pairs],
        lambda network: in_turn(network, [{}, *({target: state} for state in states)], case.hidden),
    ]
    return dict(zip(our_jobs(case), jobs, strict=True))


def apart(job, fresh, warm_up):
    """A job's best time and the megabytes that it added; or else "stopped" or "failed"."""

    def measure():
        os.environ["DECIBAN_THREADS"] = "1"
        gum.setNumberOfThreads(1)
        warm_up()
        subject, before = fresh(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)
        times = [best_time(partial(job, subject), 1)]
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        while len(times) < 3 and times[0] < 0.05:
            times.append(best_time(partial(job, fresh()), 1))
        results.put((min(times), grown / 1024))

    context = multiprocessing.get_context("fork")
    results, child = context.SimpleQueue(), context.Process(target=measure)
    child.start()
    child.join()
    return results.get() if child.exitcode == 0 else "stopped" if child.exitcode < 0 else "failed"


def compare(label, ours, theirs):
    cells = [
        one if isinstance(one, str) else f"{seconds(one[0])}, {one[1]:,.0f} MB" for one in (ours, theirs)
    ]
    gain = ""
    if not isinstance(ours, str) and theirs != "failed":
        gain = f"over {ratio(PATIENCE / ours[0])}" if theirs == "stopped" else ratio(theirs[0] / ours[0])
    print(f"| {label} | {cells[0]} | pyAgrum | {cells[1]} | {gain} |", flush=True)


def shapes(name):
    with tempfile.TemporaryDirectory() as small_folder, tempfile.TemporaryDirectory() as folder:
        small, case = Case(*chain(60), small_folder), Case(*SHAPES[name](), folder)
        Network(small.nodes).explain(small.target, dict.fromkeys(small.names, "a"))  # loads Numba just once
        peer = their_network(case.nodes)
        gc.freeze()  # or each child's first collection would copy the whole heap
        for job in our_jobs(case):
            warm_up = partial(our_jobs(small)[job], Network(small.nodes))
            ours = apart(our_jobs(case)[job], partial(Network, case.nodes), warm_up)
            compare(f"{name}, {job}", ours, apart(their_jobs(case)[job], lambda: peer, lambda: None))

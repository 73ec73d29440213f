"""Tracking against hmmlearn, and decisions against pyAgrum. Parts: markov, sizes, short, decisions."""

import functools
import gzip
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks.timing import best_time, data_folder, report
from deciban.network import Network
from deciban.network.decisions import InfluenceDiagram, next_tests
from deciban.network.temporal import DynamicNetwork


def compare_markov(states, symbols, steps, modes=("scaling", "log"), sequences=1, iterations=2):
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "EM has not converged")
    random = np.random.default_rng(0)
    tables = [
        random.dirichlet(np.ones(size), rows)
        for size, rows in ((states, ()), (states, states), (symbols, states))
    ]
    seen = random.integers(symbols, size=sequences * steps)
    ours, column = DynamicNetwork.hidden_markov(*tables), seen[:, None]
    lengths, apart, label = None, {}, f"{states} states, {symbols} symbols, {steps:,} steps"
    if sequences > 1:
        seen = {"observation": seen, "id": np.arange(sequences).repeat(steps)}
        lengths, apart, label = [steps] * sequences, {"sequence": "id"}, f"{label} × {sequences:,} sequences"

    def theirs(mode):
        model = CategoricalHMM(states, n_iter=iterations, tol=0, init_params="", implementation=mode)
        model.startprob_, model.transmat_, model.emissionprob_ = tables
        model.n_features = symbols
        return model

    jobs = {
        "log evidence": (
            lambda: ours.log_evidence(seen, **apart),
            lambda model: model.score(column, lengths),
        ),
        "smoothing": (
            lambda: ours.smooth(seen, **apart).array("state"),
            lambda model: model.predict_proba(column, lengths),
        ),
        "most likely path": (
            lambda: ours.most_likely_path(seen, **apart).log_joint,
            lambda model: model.decode(column, lengths)[0],
        ),
    }
    if iterations > 2:
        jobs.clear()
    learn = functools.partial(ours.learn, seen, row_weight=0, **apart)
    jobs[f"{iterations} EM iterations"] = (
        lambda: learn(iterations=iterations).nodes[2].table,
        lambda model: model.fit(column, lengths).transmat_,
    )
    for name, (job, peer_job) in jobs.items():
        if iterations == 2:  # our third iteration is a leap
            np.testing.assert_allclose(job(), peer_job(theirs("scaling")), rtol=1e-7, atol=1e-9)
        elif learn(iterations=iterations).report.iterations < iterations:
            raise ValueError("EM converged early, so the times would not compare.")
        times = {mode: best_time(lambda: peer_job(theirs(mode)), 20, 1) for mode in modes}  # noqa: B023
        mode = min(times, key=times.get)
        report(f"{label}: {name}", best_time(job, 20, 1), f"hmmlearn, {mode}", times[mode])


def markov():
    compare_markov(8, 16, 1_000_000)


def sizes():
    compare_markov(2, 4, 1_000_000)
    compare_markov(45, 5000, 50_000, ["scaling"])
    compare_markov(300, 50, 3_000, ["scaling"])


def short():
    compare_markov(8, 16, 100)
    compare_markov(8, 16, 100, iterations=20)
    compare_markov(8, 16, 20, sequences=5000)


def compare_ranking(name, target):
    import pyagrum

    path = data_folder() / f"networks/{name}.bif.gz"
    network = Network.load(path)
    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, "network.bif")).write_bytes(gzip.decompress(path.read_bytes()))
        peer = pyagrum.loadBN(str(plain))
    case = network.sample(1).row(0, named=True)
    given = {variable: case[variable] for variable in network.variables[::-9] if variable != target}
    tests = [variable for variable in network.variables if variable not in (target, *given)]

    def theirs():
        """One query for each of the target's states, which is much faster than its own `I`."""
        engine = pyagrum.LazyPropagation(peer)
        engine.setEvidence(given)
        prior, rows = engine.posterior(target).toarray(), {test: [] for test in tests}
        for state in np.flatnonzero(prior).tolist():
            engine.updateEvidence({target: state})
            for test in tests:
                rows[test].append(engine.posterior(test).toarray())
        joints = (prior[prior > 0, None] * np.array(rows[test]) for test in tests)
        return max(entropy(prior) + entropy(joint.sum(axis=0)) - entropy(joint) for joint in joints)

    def entropy(chances):
        return -chances[chances > 0] @ np.log2(chances[chances > 0])

    def ours():
        return next_tests(network, target, given).tests[0].information

    np.testing.assert_allclose(ours(), theirs(), atol=1e-5)
    report(f"{name}: rank {len(tests)} tests", best_time(ours, 20, 1), "pyAgrum", best_time(theirs, 20, 1))


def decisions():
    import pyagrum

    for name, target in (("alarm", "LVFAILURE"), ("hepar2", "Cirrhosis"), ("pathfinder", "Fault")):
        compare_ranking(name, target)
    for name in ("OilWildcatter.xml", "Pinball.xml"):
        path = data_folder() / "networks/formats" / name

        def ours(path=path):
            return InfluenceDiagram.load(path).solve().expected_utility

        def theirs(path=path):
            diagram = pyagrum.InfluenceDiagram()
            diagram.loadBIFXML(str(path))
            engine = pyagrum.ShaferShenoyLIMIDInference(diagram)
            engine.addNoForgettingAssumption([diagram.variable(at).name() for at in diagram.decisionOrder()])
            engine.makeInference()
            return engine.MEU()["mean"]

        np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
        report(f"{name}: load and solve", best_time(ours, 20), "pyAgrum", best_time(theirs, 20))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (markov, sizes, short, decisions)}
    for name in sys.argv[1:] or parts:
        parts[name]()

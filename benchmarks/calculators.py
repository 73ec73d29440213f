"""The calculators beside pyAgrum, SciPy and NumPy. Parts: commands, calls, scale."""

import sys

import numpy as np

from benchmarks.timing import DECIBAN, best_time, process_time, report, seconds
from deciban.belief import Belief, Beta, Costs, screen

DENTIST = """
import pyagrum
network = pyagrum.fastBN("toothache<-cavity->catch")
network.cpt("cavity")[:] = [0.8, 0.2]
network.cpt("toothache")[:] = [[0.9, 0.1], [0.4, 0.6]]
network.cpt("catch")[:] = [[0.8, 0.2], [0.1, 0.9]]
engine = pyagrum.LazyPropagation(network)
engine.setEvidence({"toothache": 1, "catch": 1})
answer = engine.posterior("cavity")[1]
"""
RATES = """
from scipy import integrate, stats
first, second = stats.beta(8, 14), stats.beta(13, 14)
intervals = first.interval(0.95), second.interval(0.95)
answer = integrate.quad(lambda x: second.pdf(x) * first.cdf(x), 0, 1)[0]
"""
# A million draws give the interval to about three digits, which is what deciban prints.
STUDY = """
import numpy as np
random = np.random.default_rng(0)
sensitivity, specificity = random.beta(46, 6, (2, 1_000_000))
ppv = 0.01 * sensitivity / (0.01 * sensitivity + 0.99 * (1 - specificity))
npv = 0.99 * specificity / (0.99 * specificity + 0.01 * (1 - sensitivity))
answer, _ = np.quantile([ppv, npv], [0.025, 0.975], axis=1).T
"""


def commands():
    jobs = [
        ("rule --prior 0.2 --evidence toothache=0.6:0.1 --evidence catch=0.9:0.2", "pyAgrum", DENTIST),
        ("screen --prevalence 0.1% --sensitivity 99% --specificity 99%", "", ""),
        ("screen --prevalence 1% --tp 45 --fn 5 --fp 5 --tn 45", "NumPy simulation", STUDY),
        ("rate 7/20 12/25", "SciPy", RATES),
    ]
    for line, peer, script in jobs:
        ours = process_time(DECIBAN, *line.split(), repeats=4)
        if peer:
            theirs = process_time(sys.executable, "-c", script + "print(answer)", repeats=2)
            report(f"`deciban {line}`", ours, f"{peer} script", theirs)
        else:
            print(f"| `deciban {line}` | {seconds(ours)} | | | |")


def dentist():
    prior = Belief({"cavity": 0.2, "none": 0.8})
    return prior.update(toothache={"cavity": 0.6, "none": 0.1}, catch={"cavity": 0.9, "none": 0.2})["cavity"]


def calls():
    jobs = [
        ("Bayes' rule, two findings", dentist, "pyAgrum", DENTIST),
        ("P(one rate is higher)", lambda: Beta(13, 14).probability_above(Beta(8, 14)), "SciPy `quad`", RATES),
        (
            "A study's intervals",
            lambda: screen(0.01, tp=45, fn=5, fp=5, tn=45).intervals["ppv"],
            "NumPy simulation",
            STUDY,
        ),
    ]
    for name, job, peer, script in jobs:
        # The peer's intervals belong to the whole command, not to this one call.
        code = compile(script.replace("intervals =", "#"), peer, "exec")
        names = {}
        exec(code, names)
        assert np.allclose(job(), names["answer"], rtol=5e-3)
        theirs = best_time(lambda code=code: exec(code, {}), repeats=100, budget=0.5)
        report(name, best_time(job, repeats=100, budget=0.5), peer, theirs)


def scale():
    random = np.random.default_rng(0)
    chances, table = random.dirichlet([1] * 3, 1_000_000), random.random((4, 3))
    costs = Costs({action: dict(enumerate(row)) for action, row in enumerate(table)})
    ours = best_time(lambda: costs.choose_many(chances, range(3)))
    report(
        "Best actions for 1,000,000 rows",
        ours,
        "NumPy `argmin`",
        best_time(lambda: (chances @ table.T).argmin(1)),
    )
    for hypotheses, steps in ((2, 10_000), (10_000, 20)):
        prior, *scores = random.normal(size=(steps + 1, hypotheses))
        arguments = range(hypotheses), prior, [("word", row) for row in scores]
        ours = best_time(lambda arguments=arguments: Belief.from_log_scores(*arguments).view())
        print(f"| Explain {steps:,} steps over {hypotheses:,} hypotheses | {seconds(ours)} | | | |")
    ours = best_time(lambda: [Belief.from_probabilities("ab", (0.5, 0.5)) for _ in range(1000)]) / 1000
    print(f"| `Belief.from_probabilities` | {seconds(ours)} | | | |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, calls, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()

import copy
import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from deciban import Belief, DecibanError
from deciban.belief import bayes, vary_prior
from deciban.belief.show import weights

TOOTHACHE, CATCH = {"cavity": 0.6, "none": 0.1}, {"cavity": 0.9, "none": 0.2}
DENTIST = Belief({"cavity": 0.2, "none": 0.8}).update(toothache=TOOTHACHE, catch=CATCH)
EVEN = Belief({"a": 0.5, "b": 0.5})


@st.composite
def problems(draw):
    """A prior and some likelihoods, as fractions."""
    size = draw(st.integers(2, 5))
    rows = st.lists(st.integers(1, 50), min_size=size, max_size=size)
    prior, pieces = draw(rows), draw(st.lists(rows, min_size=1, max_size=5))
    likelihoods = {
        f"e {at}": {h: Fraction(n, 50) for h, n in enumerate(row)} for at, row in enumerate(pieces)
    }
    return {h: Fraction(n, sum(prior)) for h, n in enumerate(prior)}, likelihoods


def floats(numbers):
    return {name: float(value) for name, value in numbers.items()}


def test_dentist():
    assert DENTIST["cavity"] == approx(27 / 31)
    assert DENTIST.odds("cavity") == approx(0.25 * 6 * 4.5)
    assert DENTIST.evidence_probability == approx(0.108 + 0.016)
    assert [10 ** (step.decibans / 10) for step in DENTIST.steps] == approx([0.25, 6, 4.5])
    assert (DENTIST.most_probable, DENTIST.against, DENTIST.ties) == ("cavity", "none", ())


def test_meningitis():
    assert bayes("1/50000", 0.7, 0.01)["H"] == approx(0.0014, rel=1e-12)
    assert bayes(Fraction(1, 50000), Fraction(7, 10), Fraction(1, 100))["H"] == Fraction(7, 5000)


@pytest.mark.parametrize("numbers", [(0.5, 0.9, 0.1), (0.5, 0.1, 0.9), (1, 0.5, 0.6)])
def test_inconsistent_probability_of_the_evidence(numbers):
    with pytest.raises(DecibanError, match=r"inconsistent.*must lie from"):
        bayes(*numbers)


def test_the_bounds_of_consistency_are_allowed():
    assert bayes(0.1, 0.7, 0.07)["H"] == bayes(0.1, 0.7, 0.1 * 0.7)["H"] == 1
    assert bayes(0.1, 0.7, 0.97)["H"] == approx(7 / 97)


@given(problems())
def test_against_plain_multiplication(problem):
    prior, evidence = problem
    joint = {h: prior[h] * math.prod(piece[h] for piece in evidence.values()) for h in prior}
    total = sum(joint.values())
    exact = Belief(prior).update(evidence)
    assert exact == {h: term / total for h, term in joint.items()}
    assert (exact.evidence_probability, exact.odds(0)) == (total, joint[0] / (total - joint[0]))
    rounded = Belief(floats(prior))
    for name, piece in reversed(evidence.items()):
        rounded = rounded.update({name: floats(piece)})
    assert rounded.probabilities == approx(floats(exact), rel=1e-12)
    assert (rounded.most_probable, rounded.ties) == (exact.most_probable, exact.ties)
    assert rounded.log_evidence == approx(math.log(total), abs=1e-12)
    assert sum(step.decibans for step in rounded.steps) == approx(rounded.decibans, abs=1e-9)


@given(problems(), st.sampled_from([None, 0.9]))
def test_the_conclusion_flips_where_it_is_said_to(problem, threshold):
    prior, evidence = problem
    sweep = vary_prior(Belief(prior).update(evidence), 0, threshold)
    scale = (1 - sweep.flips_at) / (1 - prior[0])
    there = Belief({h: chance * scale for h, chance in prior.items()} | {0: sweep.flips_at}).update(evidence)
    assert there[0] == approx(threshold or max(there[h] for h in prior if h))
    assert sweep.posterior(sweep.flips_at) == approx(there[0])


def test_conclusive_evidence_has_no_flip():
    sweep = vary_prior(EVEN.update(proof={"a": 0.3, "b": 0}))
    assert (sweep.flips_at, set(sweep.posteriors)) == (None, {1})


def test_a_long_history_neither_underflows_nor_breaks_pickling():
    belief = EVEN
    for _ in range(3000):
        belief = belief.update(clue={"a": 0.1, "b": 0.01})
    for twin in (belief, pickle.loads(pickle.dumps(belief)), copy.deepcopy(belief)):
        assert twin.log_evidence == approx(math.log(0.5) + 3000 * math.log(0.1))
        assert (twin.decibans, len(twin.steps)) == (approx(30_000), 3001)
    assert "1e+3000" in str(belief)


def test_ties_are_shown():
    belief = Belief({"a": 0.1, "b": 0.3, "c": 0.6}).update({"a": 0.9, "b": 0.3, "c": 0.01})
    assert belief.ties == ("a", "b")
    assert str(belief).startswith("A tie: a and b")


def test_it_is_a_read_only_mapping():
    assert dict(EVEN) == {"a": 0.5, "b": 0.5}
    assert ("c" in EVEN, EVEN.get("c", 0), EVEN.get("a")) == (False, 0, 0.5)
    with pytest.raises(KeyError, match=r"^There is no hypothesis 'cavty'. Did you mean 'cavity'"):
        DENTIST["cavty"]
    with pytest.raises(TypeError):
        EVEN["a"] = 1
    with pytest.raises(AttributeError):
        EVEN.most_probable = "b"


def test_rounded_priors_are_rescaled_with_a_note():
    belief = Belief(dict.fromkeys("abc", "33.3%"))
    assert belief["a"] == approx(1 / 3)
    assert "0.999" in belief.notes[0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Belief({"a": 0.5, "b": 0.4}), "sum to 0.9, not 1"),
        (lambda: Belief({"a": 1.5, "b": -0.5}), "prior of 'a' is 1.5"),
        (lambda: Belief([0.5, 0.5]), "Give hypotheses"),
        (lambda: EVEN.update(x={"a": 0.5}), "'x' has no likelihood for 'b'"),
        (lambda: EVEN.update(x={"a": 0.5, "b": 0.5, "B": 1}), "no hypothesis 'B' for the evidence 'x'"),
        (lambda: EVEN.update(x={"a": 2, "b": 0.5}), "likelihood of 'x' under 'a' is 2"),
        (lambda: EVEN.update(x=0.5), "under each hypothesis"),
        (lambda: EVEN.weigh(x={"a": -2, "b": 1}), "cannot be negative"),
        (lambda: EVEN.update(x={"a": 0, "b": 1}, y={"a": 0, "b": 0}), "every hypothesis: 'y' gives"),
        (lambda: EVEN.update(x={"a": 0, "b": 1}).update(y={"a": 1, "b": 0}), "'x', 'y' between them"),
        (lambda: EVEN.explain("a", against="a"), "against itself"),
        (lambda: Belief.from_log_scores("ab", [0, math.nan]), "NaN"),
        (lambda: Belief.from_log_scores("ab", [0, 0], [("x", [0])]), "1 log scores for 2"),
        (lambda: Belief.from_log_scores("aa", [0, 0]), "different name"),
        (lambda: Belief.from_log_scores("ab", [0, -math.inf], [("x", [-math.inf, 0])]), "impossible"),
    ],
)
def test_bad_input_names_its_cause(attempt, message):
    with pytest.raises(DecibanError, match=message):
        attempt()


def test_an_engines_explanation_adds_up():
    scores = np.random.default_rng(0).normal(size=(200, 30)) - 50
    belief = Belief.from_log_scores(np.arange(30), scores[0], [("word", row) for row in scores[1:]], ["why"])
    total = scores.sum(axis=0)
    assert list(belief.values()) == approx(np.exp(total - np.logaddexp.reduce(total)))
    assert [belief.against, belief.hypothesis] == list(np.argsort(total)[-2:])
    assert belief.evidence_probability is None
    for shown in (belief, belief.explain(against=0), belief.explain(0)):
        _, *strong, rest = lines = weights(shown, in_order=False)
        assert sum(weight for _, weight in lines) == approx(shown.decibans)
        assert strong == sorted(strong, key=lambda line: -abs(line[1]))
        assert rest[0] == "187 weaker ones"
    data = json.loads(json.dumps(belief.to_dict(against=0)))
    assert (len(data["steps"]), data["against"], data["notes"]) == (200, 0, ["why"])


def test_the_runner_up_is_known_after_its_probability_underflows():
    assert Belief.from_log_scores("abc", [-5000, 0, -2000]).against == "c"


def test_false_is_a_hypothesis_like_any_other():
    belief = Belief.from_probabilities((False, True), [0.2, 0.8])
    assert (belief.explain(False).hypothesis, belief.odds(True, against=False)) == (False, approx(4))
    assert pickle.loads(pickle.dumps(belief)).update({False: 1, True: 0.25}).ties == (False, True)


def test_ratios_leave_the_probability_of_the_evidence_unknown():
    belief = EVEN.weigh(scan={"a": 3, "b": 1})
    assert (belief["a"], belief.log_evidence) == (approx(0.75), None)


def test_the_working_is_shown():
    lines = [" ".join(line.split()) for line in str(DENTIST).splitlines()]
    for start in ("cavity 0.2 0.6 0.12 60% █", "none 0.4 0.2 0.08 12.9% █", "catch × 4.5 +6.5 db"):
        assert any(line.startswith(start) for line in lines)


def test_the_working_of_many_hypotheses_sums_the_rest():
    belief = Belief(dict.fromkeys(range(20), 0.05)).update(x={h: 0.5 if h < 8 else 0.25 for h in range(20)})
    assert "12 others 0.6 0.15 42.9%" in " ".join(str(belief).split())


def test_only_true_certainty_is_shown_as_certain():
    overwhelming = str(Belief.from_log_scores("ab", [0, -2000]))
    assert ">99.9999%" in overwhelming and "<0.0001%" in overwhelming
    assert "a, 100%" in str(Belief.from_log_scores("ab", [0, -math.inf]))

import io

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binom

import deciban as db
from benchmarks.policies import policy_on_test, read, redrawn, shifted
from deciban.classify.evaluation import evaluate
from deciban.classify.policy import LeastCost, find_threshold
from deciban.classify.priors import estimated_prior
from deciban.classify.quality import LeftOut
from deciban.classify.scorer import Answers
from tests.evaluation.test_evaluate import EXAMPLES, TICKETS, texts

COSTS = {
    "A": {"A": 0, "B": 1, "C": 10},
    "B": {"A": 1, "B": 0, "C": 10},
    "C": {"A": 1, "B": 1, "C": 0},
    "person": 0.5,
}


def left_out(confidence, correct, weights=None):
    ones = np.ones(len(confidence))
    return LeftOut(confidence, correct * 1.0, ones, ones if weights is None else weights, ones, ones > 0)


# The chance of being right, at each confidence from 0.5 to 1.
TRUTHS = {
    "calibrated": lambda sure: sure,
    "overconfident": lambda sure: 0.5 + 0.85 * (sure - 0.5),
    "just short everywhere": lambda sure: 0.895 + 0 * sure,
    "worst at the top": lambda sure: np.where(sure > 0.97, 0.7, np.minimum(1, sure + 0.1)),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [100, 1500])
@pytest.mark.parametrize("truth", TRUTHS.values(), ids=list(TRUTHS))
def test_the_promise_fails_at_most_one_time_in_twenty(truth, size, weighted):
    random, runs, broken = np.random.default_rng(0), 200, 0
    for _ in range(runs):
        confidence = random.uniform(0.5, 1, size)
        weights = random.exponential(size=size) if weighted else None
        found = find_threshold(left_out(confidence, random.random(size) < truth(confidence), weights), 0.9)
        broken += found.threshold is not None and truth(np.linspace(found.threshold, 1, 2000)).mean() < 0.9
    assert broken <= binom.ppf(0.95, runs, 0.05)


def test_the_threshold_gives_up_little():
    random = np.random.default_rng(0)
    confidence = random.uniform(0.5, 1, 20_000)
    found = find_threshold(left_out(confidence, random.random(20_000) < confidence), 0.9)
    assert 0.35 < found.share_decided < 0.4  # which is the most that can be had
    assert found.share_decided == pytest.approx((confidence >= found.threshold).mean())


def test_few_rows_prove_little_but_enough_are_used():
    confidence = np.linspace(1, 0.5, 150)
    assert find_threshold(left_out(confidence[:30], np.ones(30)), 0.95).threshold is None
    assert find_threshold(left_out(confidence, np.arange(150) < 100), 0.95).share_decided >= 2 / 3


def test_costs_hand_a_risky_row_to_the_person():
    policy, chances = (
        LeastCost(db.Costs(COSTS)),
        np.array([[0.6, 0.3, 0.1], [0.99, 0.01, 0], [0.99, 0.01, 0]]),
    )
    assert policy.costs.expected(chances, "ABC")[0] == pytest.approx([1.3, 1.6, 0.9, 0.5])
    decisions = policy.decide(Answers(chances, np.array([True, True, False])), "ABC")
    assert decisions.tolist() == ["person", "A", "person"]


@pytest.mark.parametrize("kind", ["default", "multinomial"])
@pytest.mark.parametrize(
    "policy", [{"min_accuracy": 0.8}, {"costs": {"ham": {"ham": 0, "spam": 1}, "spam": 9}}]
)
def test_a_row_without_evidence_is_never_routed(kind, policy):
    rows = [f"meeting {at}" for at in range(190)] + [f"pills {at}" for at in range(10)]
    model = db.Classifier(kind, **policy).fit(rows, ["ham"] * 190 + ["spam"] * 10)
    assert model.predict_proba(["zzz"])[0, 0] == pytest.approx(0.95, abs=0.005)
    assert "no evidence" in str(model.explain("zzz"))
    assert model.decide(["zzz", "", "meeting"]).tolist() == ["review", "review", "ham"]


def test_decisions_keep_the_labels_type_and_never_pass_for_a_class():
    rows = [f"{word} {at}" for at in range(60) for word in ("good", "bad")]
    named = db.Classifier(min_accuracy=0.8).fit(rows, ["Review", "other"] * 60)
    assert named.decide(["good", "zzz"]).tolist() == ["Review", "(review)"]
    costs = {"0": {"0": 0, "1": 1}, "1": {"0": 1, "1": 0}}
    assert db.Classifier(costs=costs).fit(rows, [1, 0] * 60).decide(["good", "zzz"]).tolist() == [1, "review"]


def test_evaluation_reports_what_decide_does():
    train, (rows, labels) = texts(800, 0), texts(300, 1)
    model = db.Classifier(min_accuracy="70%").fit(*train)
    decisions, found = model.decide(rows), evaluate(model, rows, labels).policy
    decided = decisions != "review"
    assert 0 < found.share_decided == pytest.approx(decided.mean())
    assert found.accuracy == pytest.approx((decisions == labels)[decided].mean())
    assert "broke its promise" in str(evaluate(model, rows, labels[::-1]))

    (old_rows, old_labels), letter = train, {"c0": "A", "c1": "B", "c2": "C"}
    model = db.Classifier(costs=COSTS).fit(old_rows, [letter[label] for label in old_labels])
    labels = [letter[label] for label in labels]

    def cost(actions):
        return np.mean([0.5 if a == "person" else COSTS[a][b] for a, b in zip(actions, labels, strict=True)])

    found = evaluate(model, [*rows, "w1"], [*labels, "unpriced"]).policy
    assert found[2:] == pytest.approx((cost(model.decide(rows)), cost(model.predict(rows)), 0.5))
    assert found.decisions["person"] == (model.decide([*rows, "w1"]) == "person").sum()


def test_costs_work_in_a_fold_that_lacks_a_class():
    rows = [f"{word} {at}" for at in range(20) for word in ("good", "bad")]
    found = evaluate(db.Classifier(costs=COSTS), [*rows, "good 99"], [*"AB" * 20, "C"])
    handed_over = found.policy.decisions.get("person", 0)
    assert found.policy.cost == pytest.approx((10 + 0.5 * handed_over) / 41)


def test_the_promise_is_saved_goes_stale_and_is_renewed(cli, tmp_path):
    path, new = tmp_path / "tickets.deciban", EXAMPLES / "new-tickets.csv"
    made = cli("train", TICKETS, "--label", "team", "--min-accuracy", "90%", "-o", path, "--json").json[
        "policy"
    ]
    assert db.Classifier.load(path).policy_.to_dict() == made
    routed = cli("predict", path, new)
    rows = pl.read_csv(io.StringIO(routed.out))
    sure = rows["probability"] >= made["threshold"]
    assert rows["decision"].equals(rows["prediction"].zip_with(sure, pl.Series(["review"] * len(rows))))
    assert "stale" not in routed.err
    assert "other base rates" in cli("predict", path, new, "--prior", "billing=80%").err
    for change in ("update", "forget"):
        assert cli(change, path, TICKETS).status == 0
        assert "stale" in cli("predict", path, new).err
        assert "stale" in cli("evaluate", path, TICKETS).out
        assert cli("calibrate", path, TICKETS, "--json").json["policy"]["stale"] is False
    model = db.Classifier.load(path)
    assert model.merge(model).policy_.stale
    assert cli("calibrate", path, TICKETS, "--costs", EXAMPLES / "costs.csv").status == 0
    assert isinstance(db.Classifier.load(path).policy_, LeastCost)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"min_accuracy": 1}, "below 100%"),
        ({"min_accuracy": 0.9, "costs": COSTS}, "Choose one"),
        ({"costs": COSTS}, "no state 'C'"),
        ({"costs": {"A": {"A": 0}}}, "say nothing of 'B'"),
        ({}, "no policy"),
    ],
)
def test_bad_policies(parameters, message):
    with pytest.raises(db.DecibanError, match=message):
        db.Classifier(**parameters).fit(["x x", "y y"], ["A", "B"]).decide(["x"])


def test_given_priors():
    model = db.Classifier("multinomial").fit(["x x", "y y"], ["A", "B"])
    for prior in ({"A": 0.01}, {" a": "1%"}, [0.01, 0.99]):
        assert model.predict_proba(["x"], prior)[0, 0] == pytest.approx(1 / 34)
    assert model.predict(["x"], {"B": 1}).tolist() == ["B"]
    bad = [{"C": 0.5}, {"A": 0.7, "B": 0.7}, [0.5], "guess", {"A": 0.1, "a": 0.2}]
    for prior, message in zip(bad, ["no class", "add up", "each of", "'estimate'", "twice"], strict=True):
        with pytest.raises(db.DecibanError, match=message):
            model.predict(["x"], prior)


@pytest.mark.parametrize("signal", [0.1, 2.0])
def test_the_estimate_is_the_likeliest_prior(signal):
    random, usual = np.random.default_rng(0), np.array([0.7, 0.3])
    clues = random.normal(signal * (random.random(3000) < 0.8))
    likelihoods = np.exp(-((clues[:, np.newaxis] - [0, signal]) ** 2) / 2)

    def loss(share):
        return -np.log(likelihoods @ [1 - share, share]).sum() - usual @ np.log([1 - share, share])

    best = minimize_scalar(loss, bounds=(1e-6, 1 - 1e-6), options={"xatol": 1e-8}).x
    answers = likelihoods * usual / (likelihoods @ usual)[:, np.newaxis]
    assert estimated_prior(answers, usual)[1] == pytest.approx(best, abs=1e-4)
    assert estimated_prior(answers[:0], usual) == pytest.approx(usual)


def test_the_command_estimates_the_prior_as_python_does(cli, tmp_path):
    model, (rows, _) = db.Classifier().fit(*texts(300, 0)), texts(50, 1, classes=2)
    model.save(tmp_path / "m.deciban")
    pl.DataFrame({"text": rows}).write_csv(tmp_path / "new.csv")
    done = cli("predict", tmp_path / "m.deciban", tmp_path / "new.csv", "--prior", "estimate")
    expected = model.predict_proba(rows, "estimate").max(axis=1)
    assert pl.read_csv(io.StringIO(done.out))["probability"].to_numpy() == pytest.approx(expected)
    assert model.estimate_prior(rows)["c2"] < 0.3
    assert "Estimated base rates" in done.err


@pytest.mark.parametrize(
    ("name", "goal"), [("sms_spam", 0.99), ("sentence_polarity", 0.9), ("adult", 0.95), ("newsgroups20", 0.9)]
)
def test_the_promise_holds_on_real_data(data, name, goal):
    (rows, labels), test = read(data, name)
    # The newsgroups' test part is later than the training part, so half of it serves to calibrate.
    drifting = name == "newsgroups20"
    train = (rows[:2000], labels[:2000]) if drifting else (rows, labels)
    found = policy_on_test(train, test, goal, recalibrate=drifting)
    assert found.accuracy >= goal
    assert found.share_decided > 0.25


def test_weights_that_fit_a_small_table_too_well_do_not_break_the_promise(data):
    broken, decided = redrawn(data, "adult", 300, 0.9, runs=12)
    assert broken <= 1 / 12
    assert decided > 0.4


def test_an_estimated_prior_gains_nearly_as_much_as_the_true_one(data):
    train, test = read(data, "sentence_polarity")
    model = db.Classifier().fit(*train)
    old, estimated, true = np.mean([shifted(model, *test, seed) for seed in range(5)], axis=0)
    assert estimated[0] > old[0] + 0.02
    assert estimated == pytest.approx(true, abs=0.01)

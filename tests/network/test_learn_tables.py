import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from deciban import DecibanError
from deciban.network import Network
from tests.network.builders import CAR, binary, copying, random_network

LEARNT = Path(__file__).with_name("version-1-learnt.yaml")
SEEDS = st.integers(0, 10_000)


def blanked(frame, share, seed=0):
    random = np.random.default_rng(seed)
    return frame.select(
        pl.when(pl.Series(random.random(frame.height) >= share)).then(c) for c in frame.columns
    )


def same_counts(first, second):
    return all(np.allclose(table, second.counts[name]) for name, table in first.counts.items())


def disease():
    tests = {"t1": [[0.8, 0.2], [0.1, 0.9]], "t2": [[0.99, 0.01], [0.5, 0.5]]}
    return Network([binary("d", [0.9, 0.1]), *(binary(name, table, "d") for name, table in tests.items())])


def test_a_row_is_found_by_name_whatever_the_order_of_parents():
    rows = [{"when": {"A": 0, "B": 1}, "then": {"yes": 0.9}, "weight": 10}, {"otherwise": [0.2, 0.8]}]
    fair = {"probabilities": {0: 0.5, 1: 0.5}}
    child = {"states": ["yes", "no"], "parents": ["B", "A"], "rows": rows, "weight": 3}
    records = {"C": ["yes", "no"] * 5, "A": [0] * 10, "B": [1] * 10}
    learnt = Network({"A": fair, "B": fair, "C": child}).learn(records)
    assert learnt.query("C", {"A": 0, "B": 1})["C"]["yes"] == pytest.approx(7 / 10)
    assert learnt.query("C", {"A": 1, "B": 0})["C"]["yes"] == pytest.approx(0.2)
    assert learnt.counts["C"].sum(axis=-1) == pytest.approx(np.array([[3, 3], [20, 3]]))


@pytest.mark.parametrize(
    ("prior", "sensitivity", "cases"), [({"total_weight": 10}, 59 / 110, 1), ({"row_weight": 10}, 7 / 10, 10)]
)
def test_a_test_that_was_never_run_stays_as_the_expert_said(prior, sensitivity, cases):
    learnt = disease().learn({"d": [1] * 10, "t1": [1, 0] * 5, "t2": [None] * 10}, **prior)
    found = [node.table.ravel()[-1] for node in learnt.nodes]
    assert found == pytest.approx([11 / 20, sensitivity, 1 / 2], abs=1e-12)
    assert learnt.counts["t2"][1].sum() == pytest.approx(cases)
    assert (learnt.report.converged, learnt.report.hidden) == (True, ["t2"])


@given(SEEDS)
def test_counts_equal_a_tally_by_hand_and_add_up_over_updates(seed):
    network, _ = random_network(seed)
    frame = network.sample(60, seed=seed)
    learnt = network.learn(frame, alpha=0.5)
    for node in network.nodes:
        tally, family = np.full(node.table.shape, 0.5), (*node.parents, node.name)
        for row in frame.iter_rows(named=True):
            tally[tuple(network.states[name].index(row[name]) for name in family)] += 1
        assert np.allclose(learnt.counts[node.name], tally)
    assert same_counts(network.learn(frame[:25], alpha=0.5).learn(frame[25:]), learnt)


def slow_em_step(prior, tables, frame, weight):
    """The log likelihood of `tables`, and the next tables, from the full joint."""
    joint = Network([node._replace(table=t) for node, t in zip(prior.nodes, tables, strict=True)]).enumerate()
    joint = joint.table
    expected, log_likelihood, axes = np.zeros(joint.shape), 0, list(range(joint.ndim))
    for row in frame.iter_rows():
        cut = tuple(
            slice(None) if c is None else n.states.index(c) for n, c in zip(prior.nodes, row, strict=True)
        )
        log_likelihood += math.log(joint[cut].sum())
        expected[cut] += joint[cut] / joint[cut].sum()
    scopes = zip(prior.nodes, prior.engine.factor_scopes, strict=True)
    counts = [weight * node.table + np.einsum(expected, axes, list(scope)) for node, scope in scopes]
    return log_likelihood, [table / table.sum(axis=-1, keepdims=True) for table in counts]


@given(SEEDS)
def test_em_climbs_to_a_fixed_point_of_plain_em(seed):
    network, _ = random_network(seed)
    frame = blanked(network.sample(40, seed=seed), 0.3, seed)
    learnt = network.learn(frame, row_weight=3, tolerance=1e-10)
    tables = [node.table for node in learnt.nodes]
    log_likelihood, following = slow_em_step(network, tables, frame, 3)
    assert learnt.report.log_likelihood == pytest.approx(log_likelihood)
    assert all(np.allclose(*pair, atol=1e-4) for pair in zip(tables, following, strict=True))
    assert all(a <= b for a, b in itertools.pairwise(learnt.report.objectives))


def hidden_cause():
    truth = Network([binary("h", [0.3, 0.7]), *(copying(name, "h", 0.9) for name in "abcd")])
    flat = Network([binary("h", [0.5, 0.5]), *(copying(name, "h", 0.5) for name in "abcd")])
    return flat, truth.sample(3000).drop("h")


def test_seeded_restarts_break_the_tie_of_a_hidden_cause():
    flat, frame = hidden_cause()
    learnt, stuck = flat.learn(frame, row_weight=1), flat.learn(frame, row_weight=1, restarts=0)
    assert sorted(learnt.nodes[0].table) == pytest.approx([0.3, 0.7], abs=0.03)
    assert sorted(learnt.nodes[1].table[:, 0]) == pytest.approx([0.1, 0.9], abs=0.03)
    assert learnt.report.log_likelihood > stuck.report.log_likelihood + 500
    assert flat.learn(frame.reverse(), row_weight=1).report.objectives == learnt.report.objectives


def test_em_at_its_limit_has_not_converged(cli, tmp_path):
    flat, frame = hidden_cause()
    with pytest.warns(UserWarning, match="not converged"):
        assert not flat.learn(frame, iterations=2).report.converged
    flat.save(network := tmp_path / "flat.yaml")
    frame.write_csv(records := tmp_path / "records.csv")
    outcome = cli("network", "learn", records, "--network", network, "--iterations", 2, "--json")
    assert (outcome.status, outcome.json["converged"], outcome.json["iterations"]) == (3, False, 2)


def test_records_that_the_expert_rules_out_are_used_and_reported():
    expert = Network([binary("a", [0.5, 0.5]), copying("b", "a"), copying("c", "b"), copying("d", "b")])
    learnt = expert.learn({"a": [0] * 20, "b": [None] * 20, "c": [0] * 15 + [1] * 5, "d": [0] * 20})
    assert 0.1 < learnt.query("c", {"a": 0})["c"]["1"] < 0.25
    worst = learnt.report.disagreements[0]
    assert (worst.variable, worst.given, worst.decibans) == ("c", {"b": "0"}, math.inf)


def test_the_report_leads_with_the_row_that_the_expert_got_wrong():
    truth = disease()
    wrong = Network([*truth.nodes[:2], binary("t2", [[0.99, 0.01], [0.1, 0.9]], "d")])
    report = wrong.learn(truth.sample(2000)).report
    (worst,) = report.disagreements
    assert (worst.variable, worst.given, worst.observed) == ("t2", {"d": "1"}, pytest.approx(0.5, abs=0.1))
    assert "disagree most" in str(report)


def test_intervals_are_the_beta_quantiles_and_follow_interventions():
    network = Network.load(LEARNT)
    expected = pytest.approx(stats.beta.ppf([0.05, 0.95], 9, 3), abs=0.02)
    assert network.query("fever", {"flu": "yes"}, interval=0.9).intervals["fever"]["yes"] == expected
    assert network.query("fever", do={"flu": "yes"}, interval=0.9).intervals["fever"]["yes"] == expected
    softly = network.query("fever", soft={"flu": {"yes": 1, "no": 0}}, interval=0.9)
    assert softly.intervals["fever"]["yes"] == expected
    with pytest.raises(DecibanError, match="needs counts"):
        Network.load(CAR).query("battery", interval=0.9)


def test_counts_after_em_are_worth_what_the_estimates_vary():
    truth = Network([binary("a", [0.4, 0.6]), copying("b", "a", 0.75)])
    errors = []
    for seed in range(150):
        learnt = truth.learn(blanked(truth.sample(400, seed=seed), 0.5, seed), alpha=0.5)
        errors.append(
            (learnt.nodes[1].table[0, 0] - 0.75) / math.sqrt(0.75 * 0.25 / learnt.counts["b"][0].sum())
        )
    assert 0.8 < np.std(errors) < 1.2


def test_records_do_not_pin_down_a_hidden_cause_with_one_effect():
    truth = Network([binary("h", [0.3, 0.7]), copying("a", "h", 0.9)])
    learnt = truth.learn(truth.sample(5000).drop("h"), row_weight=5)
    assert learnt.counts["h"].sum() < 50


def test_counts_survive_yaml_and_other_formats_say_that_they_drop_them(tmp_path):
    network = Network.load(LEARNT)
    assert network.counts["fever"].tolist() == [[9, 3], [4, 28]]
    network.save(path := tmp_path / "again.yaml")
    assert path.read_text() == LEARNT.read_text()
    with pytest.warns(UserWarning, match="drops the counts"):
        network.save(tmp_path / "again.bif")


def test_every_kind_of_frame_gives_the_same_counts(tmp_path):
    network = Network.load(CAR)
    frame = blanked(network.sample(300), 0.1)
    text = frame.cast(pl.String)
    untidy = text.select(pl.all().str.to_uppercase().fill_null("?").name.to_uppercase())
    untidy.write_csv(path := tmp_path / "untidy.csv", separator=";")
    for records in (
        text,
        untidy,
        path,
        frame.to_pandas(),
        text.to_pandas().astype("category"),
        text.to_dicts(),
    ):
        assert same_counts(network.learn(records), network.learn(frame))


def test_a_category_is_checked_only_where_a_cell_holds_it():
    cells = pd.Categorical(["1", None, "0", "7"], categories=["7", "1", "0"])
    assert disease().learn(pd.DataFrame({"d": cells[:3]}), alpha=0).counts["d"].tolist() == [1, 1]
    assert Network.from_records(pd.DataFrame({"d": cells[:3]})).states == {"d": ("1", "0")}
    with pytest.raises(DecibanError, match=r"row 4.*'7' of 'd'"):
        disease().learn(pd.DataFrame({"d": cells}))


@pytest.mark.parametrize("states", [2, 127, 128, 300])
def test_few_and_many_states_are_counted_alike(states):
    numbers = np.random.default_rng(0).integers(states, size=1001)
    network = Network({"n": {"probabilities": dict.fromkeys(range(states), 1 / states)}})
    for cells in (pl.Series([*numbers.tolist(), None]), pl.Series([*map(str, numbers), None])):
        counts = network.learn({"n": cells}, alpha=0).counts["n"]
        assert counts == pytest.approx(np.bincount(numbers, minlength=states))


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ({"d": [0, 1, 7]}, {}, "row 3.*no state '7'"),
        ({"x": [0]}, {}, "None of the columns"),
        ({"d": []}, {}, "no rows"),
        ({"d": [None]}, {}, "blank"),
        ({"d": [0]}, {"row_weight": -1}, "from 0 up"),
        ({"d": [0]}, {"row_weight": 1, "alpha": 1}, "only one"),
        ({"d": [0]}, {"iterations": 0}, "from 1 up"),
    ],
)
def test_bad_input_is_named(records, options, message):
    with pytest.raises(DecibanError, match=message):
        disease().learn(records, **options)


def test_the_command_updates_a_network_and_never_overwrites_an_input(cli, tmp_path):
    (records := tmp_path / "records.csv").write_text("id,flu,fever\n1,yes,no\n2,yes,\n")
    first = tmp_path / "first.yaml"
    outcome = cli("network", "learn", records, "--network", LEARNT, "-o", first)
    assert outcome.status == 0 and "'id'" in outcome.out
    assert Network.load(first).counts["fever"] == pytest.approx(np.array([[9, 4], [4, 28]]))
    low, high = cli("network", "query", first, "--interval", "95%", "--json").json["intervals"]["flu"]["yes"]
    assert low < 12 / 42 < high
    assert "is an input" in cli("network", "learn", records, "--network", first, "-o", first).err
    assert (
        "drops the counts"
        in cli("network", "learn", records, "--network", first, "-o", tmp_path / "x.bif").err
    )

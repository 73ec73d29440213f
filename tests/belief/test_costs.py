import json

import numpy as np
import pytest
from pytest import approx

from deciban import Belief, DecibanError
from deciban.belief import Costs

ROUTING = Costs(
    {guess: {s: (s != guess) * (10 if s == "C" else 1) for s in "ABC"} for guess in "ABC"} | {"ask": 0.5}
)
TREATMENT = {"treat": {"ill": 0, "well": 40.5}, "wait": {"ill": 1200, "well": 0}}


def test_hand_it_to_the_person():
    choice = ROUTING.choose(Belief({"A": 0.6, "B": 0.3, "C": 0.1}))
    assert list(choice.expected_costs.values()) == approx([1.3, 1.6, 0.9, 0.5])
    assert choice.to_dict()["action"] == "ask"


def test_many_rows_agree_with_one_at_a_time_ties_included():
    rows = np.vstack([np.random.default_rng(0).dirichlet([0.3] * 3, 200), [[0, 0.5, 0.5], [0.5, 0.5, 0]]])
    singly = [ROUTING.choose(dict(zip("CBA", row, strict=True))) for row in rows]
    assert [ROUTING.actions[at] for at in ROUTING.choose_many(rows, "CBA")] == [one.action for one in singly]
    assert ROUTING.expected(rows, "CBA")[0] == approx(list(singly[0].expected_costs.values()))
    assert singly[-2].ties == ("A", "B", "ask")
    assert len(ROUTING.choose_many(np.empty((0, 3)), "ABC")) == 0


def test_many_blocks_of_rows_and_many_actions():
    random = np.random.default_rng(0)
    rows, table = random.dirichlet([1] * 2, 9000), random.random((300, 2)) + np.linspace(1, 0, 300)[:, None]
    costs = Costs({action: dict(enumerate(row)) for action, row in enumerate(table)})
    assert (costs.choose_many(rows, range(2)) == (rows @ table.T).argmin(axis=1)).all()


def test_states_in_a_file_match_classes_of_any_type():
    assert Costs({"act": {"TRUE": 1, "false": 2}}).matrix([False, True]) == [[2, 1]]


def test_it_survives_json():
    costs = Costs({1: {True: 0, False: 2}, "ask": 1})
    assert repr(Costs.from_dict(json.loads(json.dumps(costs.to_dict())))) == repr(costs)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Costs({"a": 1}), "name no state"),
        (lambda: Costs({"a": {"x": 1}, "b": {"y": 1}}), "'a' has no cost for 'y'"),
        (lambda: Costs({"a": {"x": np.inf}}), "'a' for 'x' is inf"),
        (lambda: ROUTING.matrix("ABCD"), "say nothing of 'D'"),
        (lambda: ROUTING.matrix("AB"), "no state 'C'"),
        (lambda: ROUTING.choose_many([[0.5, 0.5]], "ABC"), "shape"),
        (lambda: ROUTING.choose_many([[1, 0, 0], [np.nan, 0, 0]], "ABC"), "Row 1"),
    ],
)
def test_bad_costs(attempt, message):
    with pytest.raises(DecibanError, match=message):
        attempt()


@pytest.mark.parametrize(
    "text",
    [
        "action,ill,well\ntreat,0,40.5\nwait,1200,0\n",
        ',ill,well\ntreat,$0,$40.50\n\nwait,"$1,200",0\n',
        "Action;ill;well\r\ntreat;0;40,5\r\nwait;1.200,00 €;0\r\n",
        "ill,Action,,well,Notes\n0,treat,,40.5,cheap\n1200,wait,,0,\n1200,Total,,40.5,\n",
        "Truth,treat,wait\nill,0,1200\nwell,40.5,0\n",
        "state,action,cost\nill,treat,0\nwell,Treat,40.5\nill,wait,1200\nwell,wait,0\n",
    ],
)
def test_layouts_of_a_file(text, tmp_path):
    (tmp_path / "costs.csv").write_text(text)
    assert Costs.read(tmp_path / "costs.csv").to_dict() == Costs(TREATMENT).to_dict()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action,ill,well\ntreat,0,\nwait,1,0\n", "'treat' for 'well' is empty"),
        ("action,ill,well\ntreat,0,1\nTreat,1,0\n", "'treat' more than once"),
        ("action;ill;well\ntreat;0;40\nwait;1.200;0\n", "1.200 may have thousands or decimals"),
        ("action,ill,well,unsure\n,0,1,2\n,1,0,2\n", "names no action"),
        ("action,cost\ntreat,1\n", "a column of costs for each state"),
    ],
)
def test_bad_files(text, message, tmp_path):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(DecibanError, match=message):
        Costs.read(tmp_path / "costs.csv")

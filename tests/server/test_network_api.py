import random
from itertools import combinations

import pytest

import deciban as db
from deciban.server.arrangement import MOST_BOXES, arrange
from tests.server.running import client_of, refused

FINDINGS = {"toothache": "yes", "catch": "yes"}


@pytest.fixture(scope="module")
def dentist(examples):
    return client_of(examples / "dentist.yaml")


def test_queries_and_their_reasons(dentist):
    answer = dentist.post("/query", json={"targets": ["cavity"], "given": FINDINGS}).json()
    assert answer["marginals"] == {"cavity": pytest.approx({"yes": 27 / 31, "no": 4 / 31})}
    belief = dentist.post("/explain", json={"target": "cavity", "given": FINDINGS}).json()
    assert [round(step["decibans"], 1) for step in belief["steps"]] == [-6.0, 7.8, 6.5]
    forced = dentist.post("/query", json={"do": FINDINGS}).json()
    assert forced["marginals"]["cavity"]["yes"] == pytest.approx(0.2)
    assert dentist.post("/most-probable", json={"given": FINDINGS}).json()["states"]["cavity"] == "yes"


def test_a_batch_of_cases(dentist):
    answers = dentist.post("/predict", json={"target": "cavity", "rows": [FINDINGS, {"catch": None}]}).json()
    assert [(a["prediction"], round(a["probability"], 3)) for a in answers] == [("yes", 0.871), ("no", 0.8)]


def test_next_tests(dentist):
    ranking = dentist.post("/next", json={"target": "cavity", "given": {"catch": "yes"}}).json()
    assert ranking["best"] == "toothache"
    costs = {"drill": {"yes": 0, "no": 40}, "wait": {"yes": 100, "no": 0}}
    dear = {"target": "cavity", "costs": costs, "prices": {"catch": 50, "toothache": 50}}
    assert dentist.post("/next", json=dear).json()["stop"] is True


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/query", {"given": {"cach": "yes"}}, "Did you mean 'catch'?"),
        ("/query", {"given": {"catch": ["yes"]}}, "no state"),
        ("/query", {"targets": [{}]}, "no variable"),
        ("/query", {"soft": {"catch": 1}}, "mapping"),
        ("/query", {"soft": {"catch": {"yes": [], "no": None}}}, "likelihood"),
        ("/next", {}, "'target' is missing"),
        ("/next", {"target": "cavity", "costs": {"wait": 3}}, "costs"),
        ("/predict", {"target": "cavity", "rows": [{}, {"catch": "maybe"}]}, "Row 2: There is no state"),
        ("/predict", {"target": "cavity", "rows": ["ache"]}, "Row 1 is a JSON string"),
    ],
)
def test_bad_questions_are_told_the_cause(dentist, route, body, cause):
    assert cause in refused(dentist.post(route, json=body), 422)


def test_impossible_findings_are_named(examples):
    response = client_of(examples / "car.yaml").post(
        "/query", json={"given": {"fuel": "empty", "starts": "yes"}}
    )
    assert "fuel=empty and starts=yes" in refused(response, 422)


def crossings(arrangement):
    layers, across, arcs = arrangement
    links = []
    for parent, child, bends in arcs:
        path = [across[parent], *bends, across[child]]
        links += [(layers[parent] + step, *path[step : step + 2]) for step in range(len(path) - 1)]
    return sum(a[0] == b[0] and (a[1] - b[1]) * (a[2] - b[2]) < 0 for a, b in combinations(links, 2))


@pytest.mark.parametrize("seed", range(6))
def test_arcs_run_downwards_and_nothing_overlaps(seed):
    chance, count = random.Random(seed), 1 + 5 * seed
    arcs = [pair for pair in combinations(chance.sample(range(count), count), 2) if chance.random() < 0.1]
    layers, across, drawn = arrange(count, arcs)
    assert [arc[:2] for arc in drawn] == arcs
    for first, second in combinations(range(count), 2):
        assert layers[first] != layers[second] or abs(across[first] - across[second]) > 0.99
    for parent, child, bends in drawn:
        assert len(bends) == layers[child] - layers[parent] - 1
        for layer, bend in enumerate(bends, layers[parent] + 1):
            assert all(abs(bend - across[box]) > 0.5 for box in range(count) if layers[box] == layer)


def test_a_tree_has_no_crossings_and_alarm_few(data):
    assert (
        crossings(arrange(30, [(random.Random(child).randrange(child), child) for child in range(1, 30)]))
        == 0
    )
    network = db.Network.load(data / "networks" / "alarm.bif.gz")
    arcs = [(network.index(a), network.index(b)) for b, parents in network.parents.items() for a in parents]
    assert crossings(arrange(37, arcs)) <= 12


def test_a_huge_graph_is_not_arranged():
    assert arrange(MOST_BOXES + 1, []) is None
    assert arrange(300, [(at, at + 1) for at in range(299)] + [(0, at) for at in range(2, 300)]) is None

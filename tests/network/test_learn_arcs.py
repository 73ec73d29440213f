import itertools
import math
from collections import Counter

import networkx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.network import Network
from deciban.network.learning.scores import Scorer, members
from tests.network.builders import CAR, binary, copying, random_network, xor_network
from tests.network.equivalence import distance
from tests.network.test_learn_tables import blanked

SEEDS = st.integers(0, 10_000)


def slow_score(codes, sizes, child, parents, score):
    cells = Counter(map(tuple, codes[[*parents, child]].T.tolist()))
    rows = Counter(tuple(row) for row in codes[list(parents)].T.tolist())
    count, size = math.prod(sizes[parent] for parent in parents), sizes[child]
    if score == "bdeu":
        cell, row = 2 / count / size, 2 / count
        gained = sum(math.lgamma(cell + n) - math.lgamma(cell) for n in cells.values())
        return gained - sum(math.lgamma(row + n) - math.lgamma(row) for n in rows.values())
    fit = sum(n * math.log(n / rows[cell[:-1]]) for cell, n in cells.items())
    return fit - math.log(codes.shape[1]) / 2 * count * (size - 1)


def arcs(network):
    return {(parent, child) for child, own in network.parents.items() for parent in own}


@given(SEEDS, st.sampled_from(["bic", "bdeu"]))
def test_scores_equal_their_definitions(seed, score):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 5, 5).tolist()
    codes = np.array([random.integers(size, size=80) for size in sizes], np.int8)
    child = int(random.integers(5))
    parents = int(random.integers(32)) & ~(1 << child)
    families = [parents if other == child else parents ^ 1 << other for other in range(5)]
    expected = [slow_score(codes, sizes, child, list(members(family)), score) for family in families]
    assert Scorer(codes, sizes, score, 2).changes(child, parents) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_finds_the_best_graph_of_four_variables(seed):
    frame = Network.load(CAR).sample(3000, seed=seed)
    frame = frame.select(np.random.default_rng(seed).permutation(frame.columns)[:4].tolist())
    codes, sizes = frame.select(pl.all().to_physical()).to_numpy().T, [column.n_unique() for column in frame]
    scores = {
        (child, parents): slow_score(codes, sizes, child, parents, "bic")
        for child in range(4)
        for count in range(4)
        for parents in itertools.combinations(set(range(4)) - {child}, count)
    }
    best = max(
        sum(
            max(
                value
                for (own, parents), value in scores.items()
                if own == child and {*parents} <= {*order[:at]}
            )
            for at, child in enumerate(order)
        )
        for order in itertools.permutations(range(4))
    )
    assert Network.from_records(frame).report.search.value == pytest.approx(best)


@pytest.mark.parametrize(("score", "blank"), [("bic", 0), ("bdeu", 0), ("bic", 0.25)])
def test_a_collider_is_recovered(score, blank):
    table = [[[0.9, 0.1], [0.4, 0.6]], [[0.5, 0.5], [0.05, 0.95]]]
    roots = [binary(name, [0.5, 0.5]) for name in "abe"]
    truth = Network([copying("d", "c", 0.8), binary("c", table, "a", "b"), *roots])
    assert arcs(Network.from_records(blanked(truth.sample(4000), blank), score=score)) == arcs(truth)


def test_alarm_is_nearly_recovered(data):
    alarm = Network.load(data / "networks/alarm.bif.gz")
    assert distance(alarm.parents, Network.from_records(alarm.sample(100_000, seed=9)).parents) <= 15


def test_distance_counts_only_what_data_can_tell_apart():
    chain, fork = {"a": [], "b": ["a"], "c": ["b"]}, {"a": ["b"], "b": [], "c": ["b"]}
    assert (distance(chain, fork), distance(chain, {"a": [], "b": ["a", "c"], "c": []})) == (0, 2)


@given(SEEDS, st.sampled_from(["search", "chow-liu"]))
def test_required_and_forbidden_arcs_hold(seed, structure):
    network, _ = random_network(seed)
    first, second, *_ = network.variables
    forbid = arcs(network) - {(first, second)}
    limit = 1 if structure == "search" else None
    learnt = Network.from_records(
        network.sample(300), structure, require=[(first, second)], forbid=forbid, most_parents=limit
    )
    assert (first, second) in arcs(learnt) and not forbid & arcs(learnt)
    assert max(map(len, learnt.parents.values())) == 1


@pytest.mark.parametrize("structure", ["chow-liu", "tan"])
def test_trees_are_the_likeliest_of_all_trees(structure):
    frame = xor_network().sample(500)
    target, *others = frame.columns
    inside = others if structure == "tan" else frame.columns
    fixed = [(target, other) for other in others] if structure == "tan" else []
    best = max(
        Network.from_records(
            frame, "given", require=[*fixed, *networkx.bfs_edges(tree, inside[0])], alpha=0
        ).report.log_likelihood
        for tree in networkx.SpanningTreeIterator(networkx.complete_graph(inside))
    )
    for forbid in ([], [("*", target)]):
        learnt = Network.from_records(frame, structure, target=target, alpha=0, forbid=forbid)
        assert learnt.report.log_likelihood == pytest.approx(best)
        assert not learnt.parents[target] and len(arcs(learnt)) == len(fixed) + len(inside) - 1


def test_states_are_found_as_people_type_them():
    records = {"size": ["10", "2", "2.0", "?"], "sky": ["Sun", " sun", "Sun", "None"], "gap": [None] * 4}
    learnt = Network.from_records(records)
    assert learnt.states == {"size": ("2", "10"), "sky": ("None", "Sun")}
    assert "'gap'" in learnt.report.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ()}, "'id' has more than 100"),
        ({"require": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"require": [("a", "b")], "forbid": [("*", "b")]}, "both required and forbidden"),
        ({"require": [("a", "c")]}, "no variable 'c'"),
        ({"require": ["ab"]}, "not an arc"),
        ({"structure": "tan"}, "needs a target"),
        ({"structure": "tan", "target": "a", "require": [("b", "a")]}, "do not fit a tree"),
    ],
)
def test_bad_wishes_are_named(options, message):
    with pytest.raises(DecibanError, match=message):
        Network.from_records(
            {"id": range(200), "a": [0, 1] * 100, "b": [0] * 200}, **{"ignore": "id"} | options
        )


def test_the_command_learns_arcs(cli, tmp_path):
    Network.load(CAR).sample(2000).write_csv(records := tmp_path / "records.csv")
    output = tmp_path / "learnt.yaml"
    outcome = cli("network", "learn", records, "--forbid", "* -> battery", "--ignore", "Fuel", "-o", output)
    assert "not a cause" in outcome.out
    assert ("battery", "lights") in arcs(learnt := Network.load(output)) and "fuel" not in learnt.variables
    assert "--score is for" in cli("network", "learn", records, "--network", CAR, "--score", "bdeu").err

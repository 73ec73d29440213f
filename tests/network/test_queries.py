"""Exact answers, against enumeration, known cases and reference answers."""

import gzip
import json
import math
from unittest.mock import patch

import networkx
import numpy as np
import polars as pl
import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.network import ImpossibleEvidence, JointTable, Network, TooLarge, reasons
from deciban.network.engine import direct, walk
from deciban.network.findings import encode
from tests.network.builders import CAR, DENTIST, binary, copying, hub_network, random_network, xor_network

seeds = for_all(st.integers(0, 10**6))


@pytest.mark.parametrize(("build", "few"), [(random_network, 1024), (random_network, 0), (hub_network, 0)])
@seeds
def test_answers_equal_enumeration(build, few, seed):
    with patch.object(direct, "_FEW_CELLS", few), patch.object(reasons, "_FEW_COMBINATIONS", few):
        check_against_enumeration(*build(seed))


def check_against_enumeration(network, given):
    full = network.enumerate()
    posterior = full.condition(given)
    for answer in (network.query("v0", given), network.query(given=given), network.query("v1", given)):
        assert math.exp(answer.log_evidence) == pytest.approx(full.probability(given))
        for name, belief in answer.items():
            assert dict(belief) == pytest.approx(dict(posterior.query(name)))
    pair = posterior.marginal(["v1", "v0"])
    assert network.joint(["v1", "v0"], given).table == pytest.approx(pair.table)
    for best, table in (
        (network.most_probable(given=given), posterior),
        (network.most_probable(["v1", "v0"], given), pair),
    ):
        assert best.probability == pytest.approx(table.table.max())
        assert table.probability(best.states) == pytest.approx(table.table.max())
    assert dict(network.explain("v0", given)) == pytest.approx(dict(posterior.query("v0")))
    _, (table,) = network.engine.batch([encode(network, given)], [[network.index("v1"), network.index("v0")]])
    assert table[0] == pytest.approx(pair.table)


def with_zeros(network):
    tables = [
        node.table * (node.table > np.minimum(0.15, node.table.max(axis=-1, keepdims=True) / 2))
        for node in network.nodes
    ]
    pairs = zip(network.nodes, tables, strict=True)
    return Network([node._replace(table=table / table.sum(axis=-1, keepdims=True)) for node, table in pairs])


@pytest.mark.parametrize("build", [random_network, hub_network])
@pytest.mark.parametrize("few", [0, 99])
@pytest.mark.parametrize("seed", range(12))
def test_each_reason_is_a_likelihood_given_those_before_it(build, few, seed, monkeypatch):
    monkeypatch.setattr(reasons, "_FEW_FINDINGS", few)
    monkeypatch.setattr(walk, "_COST_OF_LOGS", 0)
    network = with_zeros(build(seed)[0])
    case, full = network.sample(1, seed=seed).row(0, named=True), network.enumerate()
    order = np.random.default_rng(seed).permutation(network.variables)[:6].tolist()
    steps = network.explain("v0", {name: case[name] for name in order}).steps
    for state in network.states["v0"]:
        joint, so_far = 1.0, {}
        for step, finding in zip(steps, [{}, *({name: case[name]} for name in order)], strict=True):
            joint, so_far = joint * math.exp(step.log_scores[state]), so_far | finding
            agrees = so_far.get("v0", state) == state
            assert joint == pytest.approx(agrees * full.probability(so_far | {"v0": state}))


@pytest.mark.parametrize("few", [0, 999])
def test_reasons_stay_finite_where_a_posterior_underflows(few, monkeypatch):
    monkeypatch.setattr(reasons, "_FEW_FINDINGS", few)
    star = Network([binary("hub", [0.3, 0.7]), *(copying(f"x{at}", "hub", 1 - 1e-9) for at in range(100))])
    belief = star.explain("hub", {f"x{at}": at // 50 for at in range(100)}, state=0)
    assert [step.decibans for step in belief.steps[1:]] == pytest.approx([90] * 50 + [-90] * 50)
    assert belief["0"] == pytest.approx(0.3)


@seeds
def test_d_separation_agrees_with_networkx(seed):
    network, random = hub_network(seed)[0], np.random.default_rng(seed)
    graph = networkx.DiGraph(network.children)
    for _ in range(10):
        first, second, third, *known = random.permutation(network.variables)[
            : random.integers(3, 10)
        ].tolist()
        expected = networkx.is_d_separator(graph, {first}, {second, third}, set(known))
        assert network.d_separated(first, [second, third], known) == expected


@seeds
def test_d_separation_and_blankets_mean_independence(seed):
    network, given = random_network(seed)
    full, known = network.enumerate(), [name for name in given if name != "v1"]
    assert network.d_separated("v0", "v1", known) == full.independent("v0", "v1", known)
    blanket = network.markov_blanket("v0")
    assert full.independent("v0", set(network.variables) - {"v0", *blanket}, blanket)


def test_reference_answers(data):
    reference = json.loads(gzip.decompress((data / "networks/reference.json.gz").read_bytes()))
    for name, known in reference.items():
        network = Network.load(data / f"networks/{name}.bif.gz")
        assert network.summary().states == known["states"]
        assert network.summary().arcs == known["arcs"]
        for case in known["cases"]:
            answer = network.query(given=case["evidence"])
            assert answer.log_evidence == pytest.approx(case["log_evidence"], abs=1e-9, rel=0)
            for variable, marginal in answer.marginals.items():
                assert abs(np.subtract([*marginal.values()], case["marginals"][variable])).max() < 1e-10


def test_dentist():
    network, given = Network.load(DENTIST), {"toothache": "yes", "catch": True}
    assert network.query("cavity", given)["cavity"]["yes"] == pytest.approx(27 / 31)
    assert network.enumerate().query("cavity", given)["yes"] == pytest.approx(27 / 31)
    weights = [step.decibans for step in network.explain("cavity", given, state="yes").steps]
    assert weights == pytest.approx(10 * np.log10([0.25, 6, 4.5]))
    assert (network.summary().parameters, 10 ** network.summary().log10_joint_parameters) == pytest.approx(
        (5, 7)
    )


def test_soft_evidence_and_interventions():
    network = Network.load(DENTIST)
    answer = network.query(soft={"cavity": {"yes": 6, "no": 1}})
    assert (answer["cavity"]["yes"], math.exp(answer.log_evidence)) == pytest.approx((0.6, 2))
    assert list(answer) == list(network.variables)
    assert network.query(do={"toothache": "yes"})["cavity"]["yes"] == pytest.approx(0.2)
    assert network.query(do={"cavity": "yes"})["catch"]["yes"] == pytest.approx(0.9)


def test_a_joint_table_given_by_name():
    joint = JointTable({"a": "xy", "b": "uv"}, {("x", "u"): 0.1, ("x", "v"): 0.3, ("y", "v"): 0.6})
    assert joint.probability({"a": "x"}, {"b": "v"}) == pytest.approx(1 / 3)
    with pytest.raises(DecibanError, match=r"sums to 0\.5"):
        JointTable({"a": "xy"}, [0.2, 0.3])


def test_a_network_shows_its_summary_and_a_large_joint_its_likeliest_rows():
    network = Network([binary(f"x{at}", [0.1, 0.9]) for at in range(11)])
    assert str(network) == str(network.summary()) and "x10" in network._repr_html_()
    table, note = network.enumerate().view()
    assert len(table.rows) == 1000 and table.rows[-1][:11] == ["1"] * 11 and "of 2,048" in note.text


def test_a_state_spelt_in_two_ways_is_not_dropped():
    with pytest.raises(DecibanError, match="twice"):
        JointTable({"a": "xy"}, {"x": 0.3, "X": 0.5, "y": 0.5})
    with pytest.raises(DecibanError, match="'y' stands 2 times"):
        Network({"a": {"states": ["y", "n"], "probabilities": {"y": 0.9, "Y": 0.3}}})


def test_gates():
    assert xor_network().query("D")["D"]["1"] == pytest.approx(9 / 50)
    cause = {"probabilities": {"yes": 0.5, "no": 0.5}}
    gate = {"effect": "yes", "leak": 0.1, "causes": {"a": {"yes": 0.8}, "b": {"yes": 0.6}}}
    graded = {"leak": {"mild": 0.1}, "causes": {"a": {"yes": {"mild": 0.3, "severe": 0.5}}}}
    network = Network(
        {
            "a": cause,
            "b": cause,
            "or": {"states": ["yes", "no"], "noisy_or": gate},
            "max": {"states": ["none", "mild", "severe"], "noisy_max": graded},
        }
    )
    answer = network.query(given={"a": "yes", "b": "yes"})
    assert answer["or"]["yes"] == pytest.approx(116 / 125)
    assert list(answer["max"].values()) == pytest.approx([0.18, 0.32, 0.5])


def test_impossible_evidence_names_a_minimal_conflict():
    nodes = [binary("A", [0.5, 0.5]), copying("X", "A", 0.7), copying("B", "A"), copying("C", "B", 0.9)]
    given = {"A": 0, "X": 1, "B": 1}
    for ask in (Network(nodes).query, Network(nodes).explain, Network(nodes).most_probable):
        with pytest.raises(ImpossibleEvidence, match="A=0 and B=1 cannot"):
            ask("C", given)
    with pytest.raises(ImpossibleEvidence, match="row 2"):
        Network(nodes).query_table([{"A": 0, "B": 0}, {"A": 0, "B": 1}])


def test_tiny_evidence_stays_finite_and_right():
    chain = [
        binary("x0", [0.5, 0.5]),
        *(copying(f"x{at}", f"x{at - 1}", math.exp(-2)) for at in range(1, 1002)),
    ]
    answer = Network(chain).query("x1001", {f"x{at}": "0" for at in range(1001)})
    assert (answer.log_evidence, answer["x1001"]["0"]) == pytest.approx((math.log(0.5) - 2000, math.exp(-2)))
    star = Network([binary("hub", [0.3, 0.7]), *(copying(f"x{at}", "hub", 0.9) for at in range(3000))])
    for _ in range(2):
        answer = star.query("hub", {f"x{at}": str(at // 1500) for at in range(3000)})
        assert (answer.log_evidence, answer["hub"]["0"]) == pytest.approx((1500 * math.log(0.09), 0.3))


def test_misspellings_and_the_memory_limit():
    with pytest.raises(DecibanError, match="Did you mean 'battery'"):
        Network.load(CAR).query("batery")
    with pytest.raises(DecibanError, match=r"of 'battery'\. Did you mean 'weak'"):
        Network.load(CAR).query(given={"battery": "week"})
    with pytest.raises(TooLarge, match="sample"):
        Network.load(CAR, memory_limit=100).query()


def test_a_table_of_cases():
    network = Network.load(CAR)
    cases = pl.DataFrame({"id": [1, 2, 3], " Starts": ["no", "NO ", "?"], "lights": [None, "dim", ""]})
    table = network.query_table(cases, "battery")
    for row, given in zip(
        table.rows(), [{"starts": "no"}, {"starts": "no", "lights": "dim"}, {}], strict=True
    ):
        answer = network.query("battery", given)
        assert row == pytest.approx([*answer["battery"].values(), answer.log_evidence])
    assert network.query_table(cases.clear()).height == 0
    with pytest.raises(DecibanError, match=r"row 2.*Did you mean 'dim'"):
        network.query_table({"lights": ["off", "dimm"]})


def test_a_table_warns_of_a_misspelt_column_and_of_no_other():
    with pytest.warns(UserWarning, match="'Tootache' is not a variable.*'toothache'") as caught:
        Network.load(DENTIST).query_table({"id": [1], "Tootache": ["yes"], "catch": ["yes"], "catch2": [1]})
    assert [warning.filename for warning in caught] == [__file__]

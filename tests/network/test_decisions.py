import itertools
import math

import numpy as np
import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.network import ImpossibleEvidence, Network, Node
from deciban.network.decisions import InfluenceDiagram, next_tests, read_prices
from tests.network.builders import CAR, EXAMPLES, binary, random_network

DIAGRAM = EXAMPLES / "test-then-treat.yaml"
COSTS = {"treat": {"1": 0, "0": 40}, "wait": {"1": 100, "0": 0}}


def clinic():
    accuracies = {"first": (0.9, 0.8), "second": (0.5, 0.99), "third": (1, 0.6)}
    tests = [
        binary(name, [[specific, 1 - specific], [1 - sensitive, sensitive]], "disease")
        for name, (sensitive, specific) in accuracies.items()
    ]
    return Network([binary("disease", [0.9, 0.1]), *tests])


def test_information_and_value_of_the_known_case():
    ranking = clinic().next_tests("disease", costs=COSTS)
    assert [test.variable for test in ranking.tests] == ["second", "first", "third"]
    assert [test.information for test in ranking.tests] == pytest.approx([0.1507, 0.1448, 0.1215], abs=5e-5)
    assert [test.value for test in ranking.tests] == [pytest.approx(4.64), pytest.approx(1.8), 0]
    assert ranking["second"].actions == {"0": "wait", "1": "treat"}
    assert (ranking.best, ranking.choice.action, ranking.perfect_value) == (
        "second",
        "wait",
        pytest.approx(10),
    )


def test_prices_reorder_the_tests_or_end_the_search():
    assert next_tests(clinic(), "disease", costs=COSTS, prices={"Second": "4"}).best == "first"
    ranking = next_tests(clinic(), "disease", costs=COSTS, prices={"first": 1.8, "second": 5})
    assert ranking.stop and "Stop and act: wait" in str(ranking)
    assert next_tests(clinic(), "disease", {"disease": "1"}).stop
    assert next_tests(clinic(), "disease", costs=COSTS, tests=[]).stop
    assert [test.variable for test in next_tests(clinic(), "disease", tests="third").tests] == ["third"]


def test_soft_evidence_and_interventions_count():
    soft = next_tests(clinic(), "disease", soft={"first": {"0": 0, "1": 0.3}})
    hard = next_tests(clinic(), "disease", {"first": "1"})
    assert soft["second"].information == pytest.approx(hard["second"].information)
    cut = next_tests(clinic(), "disease", do={"second": "1"})
    assert [test.variable for test in cut.tests] == ["first", "third"]


@for_any(st.integers(0, 10**6))
def test_the_ranking_agrees_with_trying_every_result(seed):
    network, given = random_network(seed)
    table = np.random.default_rng(seed).normal(size=(3, len(network.states["v0"])))
    costs = {action: dict(zip(network.states["v0"], row, strict=True)) for action, row in enumerate(table)}

    def doubt_and_cost(findings):
        chances = np.array(list(network.query("v0", findings).marginals["v0"].values()))
        return np.array([-chances @ np.log2(chances), (table @ chances).min()])

    ranking = next_tests(network, "v0", given, costs=costs)
    assert {test.variable for test in ranking.tests} == set(network.variables) - {"v0", *given}
    for test in ranking.tests:
        outcomes = network.query(test.variable, given).marginals[test.variable]
        after = sum(p * doubt_and_cost(given | {test.variable: result}) for result, p in outcomes.items())
        assert [test.information, test.value] == pytest.approx(doubt_and_cost(given) - after, abs=1e-10)
        assert test.outcomes == pytest.approx(outcomes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prices": {"first": 1}}, "Give the costs"),
        ({"costs": COSTS, "prices": {"frist": 1}}, "Did you mean 'first'"),
        ({"costs": COSTS, "prices": {"first": -1}}, "from 0 up"),
        ({"costs": {"treat": {"ill": 0, "well": 1}}}, "no state 'ill'"),
        ({"given": {"disease": "1", "third": "0"}}, "impossible"),
    ],
)
def test_bad_questions(options, message):
    with pytest.raises(DecibanError, match=message):
        next_tests(clinic(), "disease", **options)


def test_the_next_command(cli, tmp_path):
    clinic().save(tmp_path / "clinic.yaml")
    (tmp_path / "costs.csv").write_text("action,1,0\ntreat,0,40\nwait,100,0\n")
    (tmp_path / "prices.csv").write_text("Price list\n\nTest;Price\nFIRST;€1,50\nsecond;€5\n", "utf-8")
    plain = ("network", "next", tmp_path / "clinic.yaml", "-t", "disease")
    costed = (*plain, "--costs", tmp_path / "costs.csv", "--json")
    assert "Next test: second" in cli(*plain).out
    listed = cli(*costed, "--prices", tmp_path / "prices.csv").json
    assert [(test["variable"], test["price"]) for test in listed["tests"]] == [("first", 1.5), ("second", 5)]
    assert cli(*costed, "--price", "first=2", "--price", "second=5").json["stop"]
    assert cli(*costed, "--price", "5").status == 2


def random_diagram(seed):
    random, nodes = np.random.default_rng(seed), []
    for place in range(random.integers(3, 8)):
        parents = [nodes[at] for at in random.permutation(place)[: random.integers(3)]]
        states, names = tuple("abc"[: random.integers(2, 4)]), tuple(parent.name for parent in parents)
        table = random.dirichlet(np.ones(len(states)), [len(parent.states) for parent in parents])
        table[(random.random(table.shape) < 0.2) & (table < table.max(axis=-1, keepdims=True))] = 0
        kind = "decision" if random.random() < 0.35 else "chance"
        nodes.append(Node(f"v{place}", states, names, table / table.sum(axis=-1, keepdims=True), kind))
    for place, count in enumerate(random.integers(4, size=random.integers(1, 4))):
        parents = [node for node in nodes if node.kind != "utility"]
        parents = [parents[at] for at in random.permutation(len(parents))[:count]]
        amounts = random.normal(0, 50, [len(parent.states) for parent in parents])
        nodes.append(Node(f"u{place}", (), tuple(parent.name for parent in parents), amounts, "utility"))
    return nodes


def worlds(nodes):
    """Every joint state, with its probability given the decisions in it, and its utility."""
    variables = {node.name: node for node in nodes if node.kind != "utility"}
    for states in itertools.product(*(range(len(node.states)) for node in variables.values())):
        at = dict(zip(variables, states, strict=True))
        rows = [(node, node.table[tuple(at[parent] for parent in node.parents)]) for node in nodes]
        chance = math.prod(row[at[node.name]] for node, row in rows if node.kind == "chance")
        utility = sum(row for node, row in rows if node.kind == "utility")
        yield {name: variables[name].states[state] for name, state in at.items()}, chance, utility


def decision_tree(cases, decisions):
    """The best sum of chance × utility: split by what the next decision sees, then take its best option."""
    if not decisions:
        return sum(chance * utility for _, chance, utility in cases)
    branches = {}
    for case in cases:
        seen = tuple(case[0][parent] for parent in decisions[0].parents)
        branches.setdefault(seen, {}).setdefault(case[0][decisions[0].name], []).append(case)
    return sum(
        max(decision_tree(one, decisions[1:]) for one in branch.values()) for branch in branches.values()
    )


@pytest.mark.parametrize("seed", range(60))
def test_the_policy_is_as_good_as_the_full_decision_tree(seed):
    nodes = random_diagram(seed)
    decisions, cases = [node for node in nodes if node.kind == "decision"], list(worlds(nodes))
    given = {"v0": "abc"[nodes[0].table.argmax()]} if seed % 3 == 0 else {}
    cases = [case for case in cases if given.items() <= case[0].items()]
    scale = nodes[0].table.max() if given and nodes[0].kind == "chance" else 1
    strategy = InfluenceDiagram(nodes).solve(given)
    assert strategy.expected_utility == pytest.approx(decision_tree(cases, decisions) / scale, abs=1e-9)
    followed = sum(
        chance * utility
        for world, chance, utility in cases
        if chance and all(strategy.choose(name, world) == world[name] for name in strategy.policy)
    )
    assert followed / scale == pytest.approx(strategy.expected_utility, abs=1e-9)
    for rules in strategy.policy.values():
        assert sum(rule.probability for rule in rules) == pytest.approx(1)
    assert "Expected utility" in str(strategy)


@pytest.mark.parametrize(
    ("name", "utility", "first"),
    [
        ("OilWildcatter.xml", 22.5, "Yes"),
        ("Pinball.xml", 276.25, "Rentals"),
        ("Pinball.xdsl", 276.25, "Rentals"),
    ],
)
def test_published_diagrams(cli, data, name, utility, first):
    answer = cli("network", "decide", data / "networks/formats" / name, "--json").json
    assert answer["expected_utility"] == pytest.approx(utility, abs=1e-9)
    assert next(iter(answer["policy"].values()))[0]["then"] == first


def test_findings_and_decisions_already_made(cli):
    diagram = InfluenceDiagram.load(DIAGRAM)
    assert diagram.solve().expected_utility == pytest.approx(-10 + 4.64 - 2)
    assert diagram.solve({"scan": "skip"}).expected_utility == pytest.approx(-10)
    assert diagram.solve({"scan": "order", "result": "positive"}).choose("treatment") == "treat"
    assert cli("network", "decide", DIAGRAM, "-g", "disease=no", "--json").json["expected_utility"] == 0
    with pytest.raises(DecibanError, match="before 'scan' is decided"):
        diagram.solve({"result": "positive"})
    with pytest.raises(ImpossibleEvidence):
        diagram.solve({"scan": "skip", "result": "positive"})
    with pytest.raises(DecibanError, match="is a utility"):
        diagram.solve({"fee": "loss"})
    with pytest.raises(DecibanError, match="depends on 'result'"):
        diagram.solve().choose("treatment")
    assert "network decide" in cli("network", "query", DIAGRAM).err
    assert "no utilities" in cli("network", "decide", CAR).err


def test_a_huge_penalty_hides_no_small_difference():
    amounts = {"a": 0.01, "b": 0.02, "never": -1e30}
    diagram = InfluenceDiagram(
        {}, {"d": {"options": list(amounts)}}, {"u": {"parents": "d", "function": amounts.get}}
    )
    assert (diagram.solve().choose("d"), diagram.solve().expected_utility) == ("b", 0.02)


def test_a_long_chain_of_decisions_remembers_only_what_matters():
    def follows(state, choice):
        return {"up": 0.9 if choice == "mend" else 0.7 if state == "up" else 0}

    variables, decisions, utilities = {"s0": {"probabilities": {"up": 1, "down": 0}}}, {}, {}
    for day in range(40):
        family = [f"s{day}", f"d{day}"]
        variables[f"s{day + 1}"] = {"states": ["up", "down"], "parents": family, "function": follows}
        decisions[f"d{day}"] = {"options": ["run", "mend"], "knows": [f"s{day}"]}
        utilities[f"u{day}"] = {
            "parents": family,
            "function": lambda s, d: 3 * (s == "up") - 2 * (d == "mend"),
        }
    up = down = 0
    for _ in range(40):
        mended = 0.9 * up + 0.1 * down - 2
        up, down = 3 + max(0.7 * up + 0.3 * down, mended), max(down, mended)
    strategy = InfluenceDiagram(variables, decisions, utilities).solve()
    assert strategy.expected_utility == pytest.approx(up)
    assert [rule.when for rule in strategy.policy["d30"]] == [{"s30": "up"}, {"s30": "down"}]


def test_weighted_sums_of_utilities_and_hugin_files(tmp_path):
    (tmp_path / "sum.xdsl").write_text("""<smile><nodes>
        <decision id="d"><state id="a"/><state id="b"/></decision>
        <utility id="u"><parents>d</parents><utilities>10 0</utilities></utility>
        <utility id="v"><parents>d</parents><utilities>0 4</utilities></utility>
        <mau id="both"><parents>u v</parents><weights>1 3</weights></mau>
        <mau id="all"><parents>both</parents><weights>2</weights></mau></nodes></smile>""")
    assert InfluenceDiagram.load(tmp_path / "sum.xdsl").solve().utilities == {"u": 0, "v": 24}
    (tmp_path / "one.net").write_text("""net {} decision d { states = ("a" "b"); } utility u {}
        potential (d) {} potential (u | d) { data = (3 5); }""")
    assert InfluenceDiagram.load(tmp_path / "one.net").solve().expected_utility == 5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("knows: [result]", "knows: [reslut]", "Did you mean 'result'"),
        ("options: [order, skip]", "options: [order, skip]\n    knows: [result]", "cycle"),
        ("knows: [result]", "knows: [fee]", "depends on the utility 'fee'"),
        ("then: -2}", "then: lots}", "line 23.*utility of 'fee'"),
        ("then: -2}", "then: [1, 2]}", "line 23.*utility of 'fee'"),
        ("then: -2}\n      - otherwise: 0", "then: -2}", "scan=skip has no row"),
        ("options: [treat, wait]", "options: []", "no options"),
        ("  fee:", "  scan:", "stands 2 times"),
    ],
)
def test_faults_in_a_file_are_named(tmp_path, old, new, message):
    (tmp_path / "bad.yaml").write_text(DIAGRAM.read_text().replace(old, new))
    with pytest.raises(DecibanError, match=message):
        InfluenceDiagram.load(tmp_path / "bad.yaml")


@for_any(
    st.integers(0, 950), st.integers(0, 30), st.sampled_from(["", "[", "{}", ": ", "\n", "- ", "x", "-1"])
)
def test_a_damaged_file_loads_or_is_refused(tmp_path_factory, place, length, text):
    whole, path = DIAGRAM.read_text(), tmp_path_factory.getbasetemp() / "damaged-diagram.yaml"
    path.write_text(whole[:place] + text + whole[place + length :])
    try:
        diagram = InfluenceDiagram.load(path)
    except DecibanError as error:
        assert path.name in str(error)
    else:
        assert math.isfinite(diagram.solve().expected_utility)


def test_the_target_is_a_test_only_where_it_is_on_offer():
    assert "disease" not in [test.variable for test in next_tests(clinic(), "disease").tests]
    ranking = next_tests(clinic(), "disease", costs=COSTS, prices={"disease": "$3"})
    assert (ranking.best, ranking["disease"].net_value) == ("disease", pytest.approx(0.1 * 100 - 3))
    alone = next_tests(clinic(), "disease", tests="disease")
    assert alone["disease"].information == pytest.approx(alone.entropy)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("First,1\nsecond,4\n", "Put the header"),
        ("test,price\nfirst,\nsecond,4\n", "'first' is ''. Give a number"),
    ],
)
def test_no_price_is_lost_in_silence(tmp_path, text, message):
    (tmp_path / "prices.csv").write_text(text)
    with pytest.raises(DecibanError, match=message):
        read_prices(tmp_path / "prices.csv", clinic())

import gc
import math
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.network import ImpossibleEvidence, Network, Node
from deciban.network.temporal import DynamicNetwork, chain, enumerated, passes, questions
from tests.network.builders import EXAMPLES

PUMP, LOG = EXAMPLES / "pump.yaml", EXAMPLES / "pump-log.csv"


def umbrella():
    tables = [0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.9, 0.1], [0.2, 0.8]]
    return DynamicNetwork.hidden_markov(*tables, states=["rain", "dry"], symbols=["umbrella", "none"])


def random_model(seed, steps=5):
    """A network with any arcs and some zeros, and a sample from it with blanks and absent columns."""
    random = np.random.default_rng(seed)
    names = [f"v{at}" for at in range(random.integers(1, 6))]
    sizes = {name: int(random.integers(2, 6 if len(names) < 3 else 4)) for name in names}

    def node(at, past=()):
        parents = (*(names[other] for other in random.permutation(at)[: random.integers(3)]), *past)
        size = sizes[names[at]]
        table = random.dirichlet(np.ones(size), [sizes[parent.split()[-1]] for parent in parents])
        table[(random.random(table.shape) < 0.2) & (table < table.max(axis=-1, keepdims=True))] = 0
        return Node(names[at], tuple("abcde"[:size]), parents, table / table.sum(axis=-1, keepdims=True))

    nodes = [node(at) for at in range(len(names))]
    for at in range(len(names)):
        if at == 0 or random.random() < 0.3:
            past = [
                f"previous {name}" for name in random.permutation(names[:3])[: random.integers(at == 0, 3)]
            ]
            nodes.append(node(at, past)._replace(kind="transition"))
    model = DynamicNetwork(nodes)
    case = model.unroll(steps).sample(1, seed=seed).row(0, named=True)
    shown = [name for name in names if name == names[-1] or random.random() < 0.5]
    rows = [
        {name: case[f"{name}[{step}]"] if random.random() < 0.7 else None for name in shown}
        for step in range(steps)
    ]
    return model, rows


def findings(rows):
    return {f"{name}[{step}]": state for step, row in enumerate(rows) for name, state in row.items() if state}


@pytest.fixture(params=["matrices", "tree", "blocks", "logarithms", "stepwise"])
def method(request, monkeypatch):
    """Send small models down each route that large ones take."""
    if request.param not in ("matrices", "logarithms"):
        monkeypatch.setattr(enumerated, "MOST_FACTORS", 0)
    if request.param == "blocks":
        monkeypatch.setattr(chain, "_BLOCK_ENTRIES", 40)
    elif request.param == "logarithms":
        monkeypatch.setattr(passes, "_SAFE", 0.0)
    elif request.param == "stepwise":
        monkeypatch.setattr(questions, "MOST_ENTRIES", 0)


def assert_step(beliefs, answer, step):
    for name, belief in beliefs.items():
        assert dict(belief.probabilities) == pytest.approx(answer.marginals[f"{name}[{step}]"], abs=1e-11)


@pytest.mark.parametrize("seed", range(14))
def test_answers_equal_those_of_the_unrolled_network(seed, method):
    model, rows = random_model(seed)
    network, seen = model.unroll(len(rows) + 2), findings(rows)
    whole = network.query(given=seen)
    filtered, smoothed = model.filter(rows, model.variables), model.smooth(rows, model.variables)
    tracker = model.tracker(model.variables)
    for step, row in enumerate(rows):
        so_far = network.query(given=findings(rows[: step + 1]))
        assert_step(filtered[step], so_far, step)
        assert_step(tracker.update(row), so_far, step)
        assert_step(smoothed[step], whole, step)
        assert tracker.log_evidence == pytest.approx(so_far.log_evidence, abs=1e-11)
    for step, beliefs in enumerate(model.predict(rows, 2), len(rows)):
        assert_step(beliefs, whole, step)
    logs = [filtered.log_evidence, smoothed.log_evidence, model.log_evidence(rows)]
    assert logs == pytest.approx([whole.log_evidence] * 3, abs=1e-11)

    for targets in (None, model.variables):
        path = model.most_likely_path(rows, targets)
        chosen = {f"{name}[{at}]": state for name, own in path.states.items() for at, state in enumerate(own)}
        best = network.most_probable(list(chosen), seen)
        assert path.log_probability == pytest.approx(best.log_probability, abs=1e-10)
        assert network.query("v0[0]", seen | chosen).log_evidence == pytest.approx(path.log_joint, abs=1e-10)
        assert all(chosen.get(name, state) == state for name, state in seen.items())


@pytest.mark.parametrize("seed", range(10))
def test_an_em_step_equals_counting_in_the_unrolled_network(seed, method):
    model, rows = random_model(seed)
    rows[0] = {name: model.unroll(5).most_probable(given=findings(rows)).states.get(f"{name}[0]", state)
               for name, state in rows[0].items()}  # fmt: skip
    network, count = model.unroll(len(rows)), len(model.variables)
    with pytest.warns(UserWarning, match="not converged"):
        learnt = model.learn(rows, row_weight=2, iterations=1, restarts=0)
    changed = {node.name for node in model.nodes[count:]}
    for place, (old, new) in enumerate(zip(model.nodes, learnt.nodes, strict=True)):
        steps = range(len(rows)) if old.name not in changed else [0] if place < count else range(1, len(rows))
        expected = []
        for skip_blanks in (False, True):  # a sensor's missing readings may be left out, or imputed
            counts = 2 * old.table
            for step in steps:
                name = f"{old.name}[{step}]"
                if rows[step].get(old.name) or not skip_blanks:
                    counts = counts + network.joint([*network.parents[name], name], findings(rows)).table
            expected.append(counts / counts.sum(axis=-1, keepdims=True))
        is_sensor = place in model.slices.sensors and questions.MOST_ENTRIES
        assert new.table == pytest.approx(expected[bool(is_sensor)], abs=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_interleaved_sequences_are_tracked_apart(seed, method):
    model, rows = random_model(seed)
    parts = {"x": rows, "y": rows[:3]}
    mixed = [rows[step] | {"Unit": unit} for step in range(5) for unit in parts if step < len(parts[unit])]
    for question in (model.filter, model.smooth, model.most_likely_path):
        together = question(mixed, model.variables, sequence="unit")
        for unit, own in parts.items():
            found = together.to_frame().filter(pl.Series([row["Unit"] == unit for row in mixed]))
            alone = question(own, model.variables).to_frame()
            if question == model.most_likely_path:
                assert found.equals(alone)
            else:
                assert found.to_numpy() == pytest.approx(alone.to_numpy(), abs=1e-11)


@pytest.mark.parametrize("size", [4, 7, 24, 27])
def test_hidden_markov_models_of_every_size_equal_their_unrolling(size):
    random = np.random.default_rng(size)
    shapes = ((size, ()), (size, size), (3, size))
    model = DynamicNetwork.hidden_markov(*(random.dirichlet(np.ones(n), rows) for n, rows in shapes))
    rows = [{"observation": symbol} for symbol in "20112"]
    network, seen = model.unroll(5), findings(rows)
    for step, beliefs in enumerate(model.smooth(rows)):
        assert_step(beliefs, network.query(given=seen), step)
    best = network.most_probable(given=seen)
    assert model.most_likely_path(rows).log_probability == pytest.approx(best.log_probability)


@pytest.mark.parametrize("form", [list, np.array, lambda cells: np.array(cells, np.uint8)[:, None]])
def test_plain_observations_equal_a_frame(form):
    model = DynamicNetwork.hidden_markov([0.4, 0.6], [[0.7, 0.3], [0.1, 0.9]], [[0.9, 0.1], [0.2, 0.8]])
    frame = pl.DataFrame({"observation": [0, 1, 1, 0, 1], "id": [7, -2, 7, -2, 3]})
    assert model.smooth(form([0, 1, 1, 0, 1])).to_dict() == model.smooth(frame.drop("id")).to_dict()
    plain = {"observation": list("01101"), "id": frame["id"].to_numpy()}
    expected = model.smooth(frame, sequence="id").array("state")
    assert model.smooth(plain, sequence="id").array("state") == pytest.approx(expected)
    with pytest.raises(DecibanError, match="row 2"):
        model.smooth(form([0, 2]))


def test_a_network_and_its_tracker_show_themselves():
    world = umbrella()
    tracker = world.tracker()
    tracker.update({"observation": "umbrella"})
    assert "previous state" in world._repr_html_() and world.to_dict()["parents"]["state"] == []
    assert tracker.to_dict() == {"steps": 1, "log_evidence": pytest.approx(math.log(0.55))}
    assert "-0.59" in str(tracker).replace("−", "-")


def test_the_umbrella_world():
    world, days = umbrella(), ["umbrella", "umbrella", "none", "umbrella", "umbrella"]
    assert world.smooth(days[:2]).marginals["state"]["rain"] == pytest.approx([0.883, 0.883], abs=5e-4)
    assert world.most_likely_path(days)["state"] == ["rain", "rain", "dry", "rain", "rain"]
    assert world.predict(days, 200)[-1]["state"]["rain"] == pytest.approx(0.5)
    assert world.predict([], 1)[0]["observation"]["umbrella"] == pytest.approx(0.55)
    assert len(world.filter([{}, {}])) == 2


def test_a_state_too_unlikely_for_floats_comes_back():
    coin = DynamicNetwork.hidden_markov([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    tosses = np.array([0] * 1000 + [1] * 1001)
    assert coin.filter(tosses).array("state")[-1] == pytest.approx([0.1, 0.9])
    assert coin.smooth(tosses).array("state") == pytest.approx(np.tile([0.1, 0.9], (2001, 1)))
    assert coin.log_evidence(tosses) == pytest.approx(1000 * math.log(0.09) + math.log(0.5))
    assert set(coin.most_likely_path(tosses)["state"]) == {"1"}
    tracker = coin.tracker()
    tracker.extend(tosses[:1000])
    assert tracker.extend(tosses[1000:]).array("state")[-1] == pytest.approx([0.1, 0.9])
    learnt = coin.learn(tosses, row_weight=0)
    assert learnt.nodes[1].table[1] == pytest.approx([1000 / 2001, 1001 / 2001])


def test_hundreds_of_sensors_do_not_underflow():
    state = Node("s", ("0", "1"), (), np.array([0.5, 0.5]))
    sensors = [
        Node(f"x{at}", ("0", "1"), ("s",), np.array([[0.99, 0.01], [0.01, 0.99]])) for at in range(401)
    ]
    model = DynamicNetwork(
        [state, *sensors, Node("s", state.states, ("previous s",), np.eye(2), "transition")]
    )
    rows = [{f"x{at}": at % 2 for at in range(401)}] * 2
    assert model.smooth(rows)[0]["s"]["1"] == pytest.approx(1 / (1 + 99**2))


def test_many_chains_are_tracked_without_a_matrix():
    one = umbrella()
    nodes = [
        node._replace(name=f"{node.name} {at}", parents=tuple(f"{parent} {at}" for parent in node.parents))
        for node in one.nodes
        for at in range(13)
    ]
    days = ["umbrella", None, "none"]
    track = DynamicNetwork(nodes).smooth({f"observation {at}": days for at in range(13)})
    assert track.array("state 12") == pytest.approx(one.smooth(days).array("state"))
    assert track.log_evidence == pytest.approx(13 * one.log_evidence(days))


def test_a_tracker_keeps_constant_memory():
    tracker = umbrella().tracker()
    tracker.extend(["none"] * 3), tracker.update({"observation": "none"})
    tracemalloc.start()
    for _ in range(300):
        tracker.update({"observation": "none"})
    gc.collect()
    held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*/compiled.py")])
    tracemalloc.stop()
    assert tracker.steps == 304 and sum(trace.size for trace in held.traces) < 5000


def test_impossible_steps_are_named_and_change_nothing(method):
    model = DynamicNetwork.load(PUMP)
    rows = [{"bearing": "worn"}, {"bearing": None}, {"bearing": "sound"}]
    for question in (model.filter, model.smooth, model.most_likely_path, model.learn):
        with pytest.raises(ImpossibleEvidence, match="row 3 is impossible: bearing=sound"):
            question(rows)
    tracker = model.tracker()
    tracker.update(rows[0])
    with pytest.raises(ImpossibleEvidence):
        tracker.update(rows[2])
    assert tracker.update()["bearing"]["failing"] == pytest.approx(0.1)


def simulate(transition, emission, steps, seed=0):
    random, state, symbols = np.random.default_rng(seed), 0, []
    for first, second in random.random((steps, 2)):
        state = np.searchsorted(np.cumsum(transition[state]), first)
        symbols.append(np.searchsorted(np.cumsum(emission[state]), second))
    return np.array(symbols)


def test_em_breaks_a_tie_recovers_the_tables_and_repeats():
    transition, emission = [[0.95, 0.05], [0.1, 0.9]], [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]]
    symbols = np.ma.masked_array(simulate(transition, emission, 8000), np.arange(8000) % 7 == 0)
    start = DynamicNetwork.hidden_markov([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], np.full((2, 3), 1 / 3))
    learnt = start.learn(symbols, seed=1)
    order = np.argsort(learnt.nodes[1].table[:, 2])
    assert learnt.nodes[1].table[order] == pytest.approx(np.array(emission), abs=0.04)
    assert learnt.nodes[2].table[order][:, order] == pytest.approx(np.array(transition), abs=0.03)
    assert learnt.report.converged and learnt.report.starts > 1
    assert (np.diff(learnt.report.objectives) >= 0).all()
    assert learnt.report.log_likelihood == pytest.approx(learnt.log_evidence(symbols))
    assert start.learn(symbols, seed=1).report == learnt.report


def test_saving_and_loading_changes_nothing(tmp_path):
    learnt = DynamicNetwork.load(PUMP).learn(LOG)
    learnt.save(tmp_path / "pump.yaml")
    for old, new in zip(learnt.nodes, DynamicNetwork.load(tmp_path / "pump.yaml").nodes, strict=True):
        assert (old.name, old.parents, old.kind) == (new.name, new.parents, new.kind)
        assert np.array_equal(old.table, new.table) and np.array_equal(old.weights, new.weights)
    with pytest.raises(DecibanError, match="only YAML"):
        learnt.save(tmp_path / "pump.bif")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("parents: [previous bearing]", "parents: [previous baering]", "line 21.*mean 'previous bearing'"),
        ("transitions:\n  bearing", "transitions:\n  baering", "Did you mean 'bearing'"),
        ("{worn: 0.9, failing: 0.1}", "{sound: 0, worn: 0.8, failing: 0.1}", "line 24.*sum to 0.9"),
        (
            "    parents: [previous",
            "    states: [worn, sound, failing]\n    parents: [previous",
            "other states",
        ),
        ("  heat:", "  previous bearing:", "Rename that variable"),
    ],
)
def test_faults_in_a_file_are_named(tmp_path, old, new, message):
    (tmp_path / "bad.yaml").write_text(PUMP.read_text().replace(old, new))
    with pytest.raises(DecibanError, match=message):
        DynamicNetwork.load(tmp_path / "bad.yaml")


def test_each_kind_of_file_points_to_its_own_command():
    with pytest.raises(DecibanError, match="network track"):
        Network.load(PUMP)
    with pytest.raises(DecibanError, match="transitions"):
        DynamicNetwork.load(EXAMPLES / "car.yaml")


@for_any(
    st.integers(0, 900), st.integers(0, 30), st.sampled_from(["", "[", "{}", ": ", "\n", "- ", "x", "-1"])
)
def test_a_damaged_file_loads_or_is_refused(tmp_path_factory, place, length, text):
    whole, path = PUMP.read_text(), tmp_path_factory.getbasetemp() / "damaged-pump.yaml"
    path.write_text(whole[:place] + text + whole[place + length :])
    try:
        model = DynamicNetwork.load(path)
    except DecibanError as error:
        assert path.name in str(error)
    else:
        assert model.predict([], 2).array(model.variables[0]).sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda world: world.filter(["umbrella", "hat"]), "row 2.*'hat'"),
        (lambda world: world.filter([]), "no observations"),
        (lambda world: world.filter({"sky": ["blue"]}), "None of the columns"),
        (lambda world: world.filter([["none", "none"]]), "no names"),
        (lambda world: world.filter({"observation": ["none"], "id": [None]}, sequence="id"), "'id' is blank"),
        (lambda world: world.predict(["none"], -1), "steps ahead"),
        (lambda world: world.unroll(0), "Cannot unroll"),
        (lambda world: world.learn([None, None]), "nothing to learn"),
        (lambda world: world.hidden_markov([1], [[1]], [[0.5, 0.5]]).filter([0, 2]), "row 2"),
        (lambda world: world.hidden_markov([0.5, 0.5], [[1]], [[1], [1]]), "2 × 2"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(DecibanError, match=message):
        ask(umbrella())


@pytest.mark.parametrize("flags", [[], ["--smooth"]])
def test_the_command_adds_columns_and_looks_ahead(cli, tmp_path, flags):
    assert cli("network", "track", PUMP, LOG, "--ahead", 2, *flags, "-o", tmp_path / "out.csv").status == 0
    written, model = pl.read_csv(tmp_path / "out.csv"), DynamicNetwork.load(PUMP)
    past = (model.smooth if flags else model.filter)(LOG).marginals["bearing"]["worn"]
    future = model.predict(LOG, 2).marginals["bearing"]["worn"]
    assert written["day"].to_list() == [*range(1, 8), None, None]
    assert written["P(bearing=worn)"].to_list() == pytest.approx([*past, *future])


def test_the_command_gives_json_paths_and_learnt_networks(cli, tmp_path):
    command, model = ("network", "track", PUMP, LOG), DynamicNetwork.load(PUMP)
    assert cli(*command, "--json").json["log_evidence"] == pytest.approx(model.log_evidence(LOG))
    assert cli(*command, "--path", "--json").json["states"] == model.most_likely_path(LOG).states
    assert cli(*command, "--path").out.splitlines()[-1] == "7,high,hot,failing"
    assert cli(*command, "--learn", "-o", tmp_path / "learnt.yaml", "--json").json["converged"]
    assert DynamicNetwork.load(tmp_path / "learnt.yaml").log_evidence(LOG) > model.log_evidence(LOG)
    assert cli(*command, "--learn", "--iterations", 1).status == 3
    for flags in (["--smooth", "--path"], ["--ahead", 1, "--path"], ["-o", LOG], ["--learn", "-o", "x.csv"]):
        assert cli(*command, *flags).status == 2


@pytest.mark.parametrize("flags", [[], ["--smooth"]])
def test_an_empty_row_is_a_step_unless_another_column_would_show_it(cli, tmp_path, flags):
    def chances(text):
        (tmp_path / "log.csv").write_text(text)
        done = cli("network", "track", PUMP, tmp_path / "log.csv", *flags)
        return pl.read_csv(done.out.encode())["P(bearing=worn)"].to_list() if done.status == 0 else done.err

    expected = chances("vibration\nlow\n?\n?\nhigh\n")
    assert len(expected) == 4
    assert chances('vibration\nlow\n\n""\nhigh\n\n') == expected
    assert chances("Vibration;Heat\nLOW;\n;\n;\nhigh;\n") == expected
    assert chances("day,vibration\n1,low\n2,\n\n3,\n4,high\n") == expected
    assert "row 5 of" in chances("vibration\nlow\n\n\nloud\n")


def test_a_misspelt_column_is_warned_of():
    with pytest.warns(UserWarning, match="Did you mean 'vibration'"):
        DynamicNetwork.load(PUMP).filter({"vibraton": ["high"], "heat": ["hot"]})


@pytest.mark.parametrize("blank", [None, "", " ", math.nan, np.float32("nan")])
def test_a_tracker_takes_a_blank_cell(blank):
    tracker = umbrella().tracker()
    assert tracker.update({"observation": blank})["state"]["rain"] == pytest.approx(0.5)


@pytest.mark.parametrize("form", [None, "%Y-%m-%d 08:00", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_a_log_with_the_newest_row_first_is_refused(form):
    dates = pl.Series(["2024-01-03", "2024-01-02", "2024-01-02", "2023-12-31"]).str.to_date()
    dates = dates.dt.strftime(form) if form else dates
    log, pump = pl.DataFrame({"on": dates, "heat": "hot", "unit": [1, 2, 1, 2]}), DynamicNetwork.load(PUMP)
    for sequence in (None, "unit"):
        with pytest.raises(DecibanError, match="'on' run backwards"):
            pump.filter(log, sequence=sequence)
        assert len(pump.filter(log.reverse(), sequence=sequence)) == 4
    assert len(pump.filter(log.with_columns(unit=pl.Series([1, 2, 2, 3])), sequence="unit")) == 4


def test_empty_rows_at_the_end_are_reported(cli, tmp_path):
    (tmp_path / "log.csv").write_text("vibration,heat\nlow,normal\n,\nhigh,hot\n,\n,\n")
    outcome = cli("network", "track", PUMP, tmp_path / "log.csv")
    assert "seen: 1. Skipped those after the last finding: 2." in " ".join(outcome.err.split())

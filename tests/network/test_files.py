"""Every format, and the commands."""

import contextlib
import random
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from deciban import DecibanError
from deciban.network import Network, Node
from deciban.network.engine import Engine, Factor
from deciban.network.formats import read_nodes
from tests.network.builders import CAR, DENTIST, random_network

SUFFIXES = ["yaml", "bif", "bifxml", "net", "xdsl", "uai"]
pytestmark = pytest.mark.filterwarnings("ignore:Renamed", "ignore:UAI tables")


def awkward():
    pain = Node("chest pain", ("<5 days", "lt_5_days", 'é, "b": #%'), (), np.array([0.2, 0.3, 0.5]))
    table = np.array([[0.1, 0.9], [1e-7, 1 - 1e-7], [1, 0]])
    return Network([pain, Node("table", ("007", "no"), ("chest pain",), table)])


def loaded(tmp_path, suffix, text):
    (tmp_path / f"n.{suffix}").write_text(text)
    return Network.load(tmp_path / f"n.{suffix}")


@pytest.mark.parametrize("suffix", [*SUFFIXES, "bif.gz"])
def test_saving_and_loading_is_exact_or_says_what_it_renamed(tmp_path, suffix):
    for network in (awkward(), *(random_network(seed)[0] for seed in range(4))):
        renamed = network.save(tmp_path / f"n.{suffix}")
        back = Network.load(tmp_path / f"n.{suffix}")
        assert bool(renamed) == (back.states != network.states)
        assert {node.table.tobytes() for node in back.nodes} == {
            node.table.tobytes() for node in network.nodes
        }
        assert renamed or back.parents == network.parents


@pytest.fixture
def pyagrum():
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("pyagrum")


def their_marginals(pyagrum, theirs):
    engine = pyagrum.LazyPropagation(theirs)
    return {name: pytest.approx(engine.posterior(name).tolist(), abs=1e-6) for name in theirs.names()}


def our_marginals(network):
    return {name: list(marginal.values()) for name, marginal in network.query().marginals.items()}


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_pyagrum_reads_what_we_write_or_the_writer_warns(tmp_path, pyagrum, suffix):
    for network in (awkward(), Network.load(CAR), random_network(5)[0]):
        with warnings.catch_warnings(record=True, action="always") as caught:
            network.save(path := tmp_path / f"n.{suffix}")
        warned = any("pyAgrum" in str(warning.message) for warning in caught)
        alike = our_marginals(Network.load(path)) == their_marginals(pyagrum, pyagrum.loadBN(str(path)))
        assert alike != warned
        assert alike or suffix == "uai"


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_we_read_what_pyagrum_writes(tmp_path, pyagrum, suffix):
    pyagrum.initRandom(1)
    theirs = pyagrum.fastBN("a[2]->c[2]<-b[3];d[2]->c->e[3];a->e")
    pyagrum.saveBN(theirs, str(path := tmp_path / f"n.{suffix}"))
    ours = our_marginals(Network.load(path))
    for name, marginal in their_marginals(pyagrum, theirs).items():
        assert ours[str(theirs.idFromName(name)) if suffix == "uai" else name] == marginal


def test_xdsl_from_a_later_agrum_is_not_guessed_at(tmp_path):
    Network.load(CAR).save(path := tmp_path / "n.xdsl")
    with pytest.raises(DecibanError, match="as BIF"):
        loaded(tmp_path, "xdsl", path.read_text().replace("<genie ", '<genie app="aGrUM 4.0.0" '))


def test_comments_alone_do_not_change_a_uai_order(tmp_path):
    text = "BAYES\n3\n2 2 2\n3\n1 0 # a\n1 1 # b\n3 0 1 2 # c\n\n2 1 0\n2 0 1\n8 1 0 0.7 0.3 0.2 0.8 0 1"
    assert loaded(tmp_path, "uai", text).query("2")["2"]["0"] == pytest.approx(0.7)


def test_xdsl_strengths_list_the_parents_states_from_the_strongest(tmp_path):
    network = loaded(
        tmp_path,
        "xdsl",
        """<smile><nodes><cpt id="a"><state id="x"/><state id="y"/><state id="z"/>
        <probabilities>0.2 0.3 0.5</probabilities></cpt>
        <noisymax id="b"><state id="on"/><state id="off"/><parents>a</parents><strengths>1 2 0</strengths>
        <parameters>0.9 0.1 0.4 0.6 0 1 0 1</parameters></noisymax></nodes></smile>""",
    )
    assert network.nodes[1].table[:, 0] == pytest.approx([0, 0.9, 0.4])


def hugin(root, rows):
    nodes = 'node a { states = ("x" "y" "z"); } node b { states = ("t" "f"); }'
    return f"{nodes}\npotential (a) {{ data = ({root}); }}\npotential (b | a) {{ data = ({rows}); }}"


@pytest.mark.parametrize("rows", ["(90 10) (12.5 87.5) (50 50)", "(9 1) (1 7) (1 1)"])
def test_hugin_tables_of_percentages_or_counts_are_scaled(tmp_path, rows):
    network = loaded(tmp_path, "net", hugin("1 1 1", rows))
    assert network.nodes[1].table[:, 0] == pytest.approx([0.9, 0.125, 0.5])
    assert len(network.notes) == 2


@pytest.mark.parametrize(
    ("root", "rows", "line"),
    [
        ("0.2 0.3 0.5", "(0.9 0.1) (0.2 8) (0.5 0.5)", 3),
        ("0.2 0.3 0.5", "(1 0) (1 1) (0 1)", 3),
        ("0.2 0.3 0.5", "(90 10) (20 8) (50 50)", 3),
        ("0.2 3 0.5", "(0.9 0.1) (0.2 0.8) (0.5 0.5)", 2),
        ("20 3 50", "(90 10) (20 80) (50 50)", 2),
    ],
)
def test_a_mistyped_hugin_row_is_not_taken_for_weights(tmp_path, root, rows, line):
    with pytest.raises(DecibanError, match=f"line {line}: .* sum to"):
        loaded(tmp_path, "net", hugin(root, rows))


def test_a_second_default_row_is_refused(tmp_path):
    with pytest.raises(DecibanError, match="two `default`"):
        text = "variable a { type discrete [2] { t, f }; } probability (a) { default 1, 0; default 0, 1; }"
        loaded(tmp_path, "bif", text)
    with pytest.raises(DecibanError, match="two `otherwise`"):
        Network({"a": {"states": ["t", "f"], "rows": [{"otherwise": "t"}, {"otherwise": "f"}]}})


def test_real_files(data):
    folder = data / "networks/formats"
    sizes = {"dog.bifxml": 5, "alarm.bifxml": 37, "hugin_test1.net": 4, "hugin_test2.net": 19, "golf.net": 8}
    sizes |= {"chest_clinic.net": 8, "ProximitySourcePuget.xdsl": 17, "FloodSourceCurveNumber.xdsl": 6}
    assert {name: len(Network.load(folder / name).nodes) for name in sizes} == sizes
    clinic = Network.load(folder / "ChestClinic.uai")
    assert clinic.query(given={6: 0}).log_evidence == pytest.approx(-2.204641655984)
    blight = Network.load(folder / "ViewSinkPuget.xdsl").nodes[-1].table
    assert blight[1, 2, 1] == pytest.approx([0.05, 0.05, 0.1, 0.8])
    assert blight[0, 2, 1, [0, 3]] == pytest.approx([1 - 0.5 * 0.95, 0.1 * 0.8])
    refusals = dict.fromkeys(["OilWildcatter.xml", "Pinball.xml", "Pinball.xdsl"], "influence diagram")
    for name, cause in (refusals | {"pedigree1.uai": "sum to", "Promedus_14.uai": "Markov"}).items():
        with pytest.raises(DecibanError, match=cause):
            Network.load(folder / name)


def test_uai_tables_have_the_last_parent_fastest(data):
    nodes, _ = read_nodes(data / "networks/formats/pedigree1.uai")
    sizes = [len(node.states) for node in nodes]
    engine = Engine(sizes, [Factor([*map(int, node.parents), int(node.name)], node.table) for node in nodes])
    states, findings = engine.blank(), (data / "networks/formats/pedigree1.evid").read_text().split()
    states[list(map(int, findings[1::2]))] = list(map(int, findings[2::2]))
    assert engine.log_total(states) == pytest.approx(-41.290076947162)


def test_version_1_still_opens():
    network = Network.load(Path(__file__).with_name("version-1.yaml"))
    assert network.query(given={"battery": "flat"})["starts"]["no"] == 1


def test_bif_tables_defaults_comments_and_quotes(tmp_path):
    network = loaded(
        tmp_path,
        "bif",
        """network "n" { property "a; b"; } // a comment
        variable "a b" { type discrete[3] { "x" "y" "z" }; }  variable c { type discrete [2] { t, f }; }
        variable d { type discrete [2] { t, f }; } /* another */
        probability ( "a b" ) { table 0.3333 0.3333 0.3333; }
        probability ( c "a b" ) { table 0.6 0.1 0.2 0.4 0.9 0.8; }
        probability ( d | c ) { default 0.5, 0.5; (f) 0.3, 0.7; }""",
    )
    tables = [node.table[..., 0].ravel() for node in network.nodes]
    assert np.concatenate(tables) == pytest.approx([1 / 3, 0.6, 0.1, 0.2, 0.5, 0.3])
    assert "property" in network.notes[0]


@pytest.mark.parametrize("suffix", ["yaml", "bif", "bifxml", "net", "uai"])
def test_a_bad_sum_is_refused_with_its_line(tmp_path, suffix):
    Network.load(DENTIST).save(path := tmp_path / f"n.{suffix}")
    before, _, after = path.read_text().rpartition("0.8")
    with pytest.raises(DecibanError, match=rf"line {before.count(chr(10)) + 1}: .* given .* sum to 0\.9\."):
        loaded(tmp_path, suffix, f"{before}0.7{after}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("      - {when: {cavity: no}, then: {yes: 0.1, no: 0.9}}\n", "", "given cavity=no has no row"),
        ("{cavity: no}", "{cavity: yes}", "line 11: 'toothache' given cavity=yes has two rows"),
        ("parents:", "parent:", "Did you mean 'parents'"),
        ("  catch:", "  toothache:", "2 times"),
        (
            "probabilities: {yes: 0.2, no: 0.8}",
            "{states: [yes, no], parents: catch, rows: [otherwise: no]}",
            "cycle",
        ),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(DecibanError, match=message):
        loaded(tmp_path, "yaml", DENTIST.read_text().replace(old, new))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_files_fail_only_with_our_error(tmp_path, suffix):
    Network.load(CAR).save(path := tmp_path / f"n.{suffix}")
    tokens = re.findall(r"[\w.]+|\s+|.", (CAR if suffix == "yaml" else path).read_text())
    chooser, refused = random.Random(0), 0
    for _ in range(200):
        damaged, at = list(tokens), chooser.randrange(len(tokens))
        damaged[at : at + chooser.choice([0, 1, 1, 5])] = [chooser.choice([*tokens, *["", "-1", "nan"] * 20])]
        refused += 1
        with contextlib.suppress(DecibanError):
            loaded(tmp_path, suffix, "".join(damaged))
            refused -= 1
    assert refused > 50


def test_one_query_loads_neither_polars_nor_numba():
    script = (
        f"import sys; from deciban.cli.app import run; run(['network', 'query', {str(DENTIST)!r}, '--json']);"
        "print({'polars', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert '"marginals"' in printed and printed.endswith("set()\n")


def test_commands(cli, tmp_path):
    findings = ["--given", "toothache=yes", "--soft", "catch=1:0"]
    answer = cli("network", "query", DENTIST, *findings, "--json").json
    assert answer["marginals"]["cavity"]["yes"] == pytest.approx(27 / 31)
    assert cli("network", "query", CAR, "--method", "gibbs").status == 3
    assert cli("network", "query", CAR, "--given", "starts").status == 2
    assert "+7.8 db" in cli("network", "explain", DENTIST, "-t", "cavity=yes", *findings).out
    assert cli("network", "most-probable", DENTIST, *findings, "--json").json["states"]["cavity"] == "yes"
    assert "10.8%" in cli("network", "query", DENTIST, "-tcavity", "-ttoothache", "-tcatch", "--joint").out
    separated = cli(
        "network", "inspect", DENTIST, "--separated", "toothache", "catch", "--given", "cavity", "--json"
    )
    assert separated.json == {"d_separated": True}
    converted = cli("network", "convert", CAR, "-o", tmp_path / "car.uai")
    assert "Renamed battery → 0" in converted.err and "pyAgrum" in converted.err
    assert cli("network", "sample", CAR, "-n", 50, "-o", tmp_path / "cases.csv").status == 0
    lines = cli("network", "predict", CAR, tmp_path / "cases.csv", "-t", "fuel").out.splitlines()
    assert len(lines) == 51 and lines[0].endswith("starts,P(fuel=some),P(fuel=empty),log_evidence")


def test_drawing_keeps_names_as_text(cli, tmp_path):
    awkward().save(tmp_path / "n.yaml")
    assert cli("network", "draw", tmp_path / "n.yaml", "-g", "table=no", "-o", tmp_path / "n.svg").status == 0
    assert "&lt;5 days" in (tmp_path / "n.svg").read_text()

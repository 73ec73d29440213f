import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

EXAMPLES = Path(__file__).parents[2] / "examples"
DENTIST = "rule --prior 0.2 --evidence toothache=0.6:0.1 --evidence catch=0.9:0.2"
SCREEN = "screen --prevalence 0.1% --sensitivity 99% --specificity 99%"


@pytest.fixture
def typed(cli, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    return lambda line, *more: cli(*shlex.split(line), *more)


@pytest.mark.parametrize(
    ("line", "hypothesis", "expected"),
    [
        (DENTIST, "H", 27 / 31),
        ("rule --prior 'a cavity=1 in 5' --ratio 6 --ratio catch=4,5", "a cavity", 27 / 31),
        ("rule --prior 1/50000 --evidence 70% --evidence-probability 1%", "H", 0.0014),
        ("rule --prior 1/3:1/3:1/3 --evidence 1/2:1:0", "H2", 2 / 3),
        ("rule --prior a=50% --prior b=30% --prior c=20% --evidence x=y=0.2:0:0.5", "c", 0.5),
        ("rule car-faults.csv --seen Clicks --absent 'dim lights'", "starter motor", 0.114 / 0.15488),
        ("rule car-faults.csv", "flat battery", 0.0315 / (0.0315 + 0.0003 + 0.0000198 + 0.000095)),
        ("rule --prior '1 in a million' --evidence '1:2.5 per thousand'", "H", 400 / 1_000_399),
        ("rule --prior 0.3", "not H", 0.7),
    ],
)
def test_rule(typed, line, hypothesis, expected):
    assert typed(line, "--json").json["probabilities"][hypothesis] == approx(expected)
    assert hypothesis in typed(line, "--vary").out


def test_a_worked_table_counts_its_evidence_once(typed, tmp_path):
    table = tmp_path / "worked.csv"
    table.write_text("hypothesis,prior,likelihood,Product,Posterior\nflu,.6,.9,.54,.87\ncold,.4,.2,.08,.13\n")
    data = typed("rule --json", table).json
    assert data["probabilities"]["flu"] == approx(27 / 31)
    assert "'Product', 'Posterior'" in data["notes"][0]


def test_likelihoods_are_not_taken_for_names(typed, tmp_path):
    table = tmp_path / "nameless.csv"
    table.write_text("prior,fever,rash\n0.6,0.9,0.1\n0.4,20%,0.5\n")
    assert "needs a column of hypotheses" in typed("rule", table).err


def test_screen(typed):
    data = typed(SCREEN, "--json", "--costs", "treatment-costs.csv", "--threshold", "90%").json
    assert (data["ppv"], data["npv"]) == approx((99 / 1098, 98901 / 98902))
    assert data["frequencies"]["false_positives"] == 999
    assert (data["choice"]["action"], data["prior_sweep"]["flips_at"]) == ("wait", approx(1 / 12))
    assert typed(SCREEN, "--results", "-+", "--json").json["probability"] == approx(0.001)
    assert typed("screen --tp 9 --fn 1 --fp 0 --tn 10 --json").json["lr_positive"] == "Infinity"


def test_a_small_study_without_false_positives_does_not_settle_the_choice(typed):
    data = typed(
        "screen --prevalence 1% --tp 9 --fn 1 --fp 0 --tn 10 --costs treatment-costs.csv --json"
    ).json
    assert (data["choice"]["action"], data["prior_sweep"]["flips_at"]) == ("wait", approx(1 / 11.8))


def test_rate(typed):
    data = typed("rate 7/20 '12 of 25' --prior 2:8 --above 50% --json").json
    assert [rate["mean"] for rate in data["rates"]] == approx([9 / 30, 14 / 35])
    assert data["comparison"]["probability_second_higher"] > 0.5
    assert "as likely as the other" in typed("rate 0/0 5/10").out
    assert ">99.9999%" in typed("rate 0/1000 1000/1000").out
    assert ">99.9999%" in typed("rate 900/1000 --above 10%").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rule", "Give either --prior"),
        ("rule --prior 1:4", "looks like odds"),
        ("rule --prior 20", "Did you mean 20%"),
        ("rule --prior a=0.2 --prior b=0.3", "sum to 0.5"),
        ("rule --prior a=0.5 --prior a=0.5", "two priors"),
        ("rule --prior 0.2 --evidence 0.6", "--evidence-probability"),
        ("rule --prior 0.2 --evidence 0:0", "impossible"),
        ("rule --prior 0.2 --evidence 0.6:0.1 --evidence-probability 0.2", "goes with one"),
        ("rule --prior 0.2 --seen x", "name a table's columns"),
        ("rule car-faults.csv --seen klicks", "Did you mean 'clicks'"),
        ("rule car-faults.csv --seen clicks --absent clicks", "named twice"),
        ("rule treatment-costs.csv", "named 'prior'"),
        (f"{SCREEN} --plot tree.jpg", ".svg or .png"),
        ("rate 21/20", "21 successes"),
    ],
)
def test_bad_input(typed, line, message):
    status, out, err = typed(line)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{DENTIST} --vary", ["toothache", "+7.8 db", "flips at 3.57%"]),
        ("rule --prior 0.2 --evidence proof=0.5:0 --vary", ["+∞ db"]),
        (SCREEN, ["98,901", "0.1% → 9.02%"]),
        ("screen --tp 9 --fn 1 --fp 0 --tn 10 --results ++", ["test positive", "95% interval"]),
        ("screen --prevalence 1% --tp 9 --fn 1 --fp 0 --tn 10", ["8.33% test positive", "1% → 9.84%"]),
        ("screen --prevalence 1% --sensitivity 1 --specificity 1 --results ++++", ["test 4 positive"]),
        ("rate 0/10 3/1000000 --prior jeffreys --above 1%", ["prior", "after 0 of 10"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_pictures(typed, line, words, tmp_path):
    assert typed(line, "--plot", tmp_path / "picture.svg").status == 0
    text = " ".join(ElementTree.parse(tmp_path / "picture.svg").getroot().itertext())
    assert all(word in text for word in words)


def test_typed_numbers_load_no_numerical_library():
    script = f"""
import sys
from deciban.cli.app import run
assert run({DENTIST.split()} + ["--vary"]) == run({SCREEN.split()}) == 0
assert not {{"numpy", "numba", "scipy", "polars", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)

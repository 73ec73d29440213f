import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deciban as db
from deciban.program import load_data, load_model
from tests.program.models import EXAMPLES, fitted

LINE = (EXAMPLES / "line.py", "--data", EXAMPLES / "line.csv")


def test_everything_at_once(cli, tmp_path):
    table, page = tmp_path / "draws.csv", tmp_path / "fit.html"
    done = cli("infer", *LINE, "--json", "--loo", "--sensitivity", "-o", table, "--report", page)
    assert done.status == 0
    assert done.json["summary"]["slope"]["mean"] == fitted("line").summary()["slope"].mean
    assert (done.json["method"], done.json["verdict"]["trusted"]) == ("nuts", True)
    assert done.json["loo"]["trusted"]
    assert done.json["sensitivity"]["prior_driven"] == []
    assert table.read_text().splitlines()[0] == "chain,draw,intercept,slope,noise"
    assert page.read_text().count("<svg") == 8
    assert "90% predictive intervals" in page.read_text()


def test_an_untrusted_answer_is_shown_and_exits_with_3(cli):
    done = cli("infer", *LINE, "--draws", 20, "--repairs", 0)
    assert done.status == 3
    assert "NOT TRUSTED" in done.out
    assert "Ask for more draws" in done.out


def test_a_models_prints_and_names_stay_harmless(cli, tmp_path):
    source = (EXAMPLES / "dentist.py").read_text().replace('"cavity"', '"<script>x</script>"')
    (tmp_path / "noisy.py").write_text(source + 'print("hello")\n')
    done = cli("infer", tmp_path / "noisy.py", "--json", "--report", tmp_path / "fit.html")
    assert done.json["marginals"]["<script>x</script>"]["1"] == pytest.approx(27 / 31)
    assert "hello" in done.err
    assert "<script" not in (tmp_path / "fit.html").read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def model(:", "SyntaxError"),
        ("import absent_package", "line 1 of .*absent_package"),
        ("def one(): pass\ndef two(): pass", "Choose from 'one', 'two'"),
        ("def model():\n    1 / 0", "line 2 of .*ZeroDivisionError"),
    ],
)
def test_a_broken_model_file(tmp_path, source, message):
    (tmp_path / "model.py").write_text(source)
    with pytest.raises(db.DecibanError, match=message):
        db.infer(load_model(tmp_path / "model.py"))


def test_a_function_is_chosen_by_name(tmp_path):
    (tmp_path / "models.py").write_text("ANSWER = 2\ndef one(): return 1\ndef two(): return ANSWER")
    assert load_model(f"{tmp_path}/models.py:two")() == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.csv", "z,y\n1,2\n", "no column 'x'"),
        ("data.csv", "x,height\n1,2\n3,4\n", "observes nothing"),
        ("data.csv", "x,y\n1,2\n3,lots\n4,5\n5,6\n", "'lots' in row 3"),
        ("data.csv", "x,y\n1,2\n3,\n4,5\n", "'y' in row 2 (index 1) is missing"),
        ("data.csv", "x,y\n", "no rows"),
        ("data.json", '{"x": [1, 2],\n "y": [1, 2,]}', "line 2"),
        ("data.json", '{"x": [[1, 2], [3]]}', "'x'"),
        ("data.json", '{"x": [1, 2], "y": [1, null]}', "'y' in row 2"),
    ],
)
def test_bad_data_exits_with_2(cli, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    done = cli("infer", LINE[0], "--data", tmp_path / name)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_inputs_are_never_overwritten(cli, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    for option in ("-o", "--report"):
        assert (
            cli("infer", LINE[0], "--data", tmp_path / "data.csv", option, tmp_path / "data.csv").status == 2
        )
    assert (tmp_path / "data.csv").read_text() == "x,y\n1,2\n"


def test_columns_become_numbers(tmp_path):
    rows = "Body Mass;site;ill;day;visits\n"
    rows += "1,5;North;yes;2024-01-01;3\n2,25;east;no;2024-01-03;0\n3;north ;no;2024-01-04;1\n"
    (tmp_path / "data.csv").write_text(rows)
    arguments, notes, _ = load_data(
        tmp_path / "data.csv", lambda body_mass, site, ill, day, visits, prior=2: None
    )
    assert {name: values.tolist() for name, values in arguments.items()} == {
        "body_mass": [1.5, 2.25, 3],
        "site": [1, 0, 1],
        "ill": [1, 0, 0],
        "day": [19723, 19725, 19726],
        "visits": [3, 0, 1],
    }
    assert arguments["visits"].dtype.kind == "i"
    assert any("'east', 'north'" in note for note in notes)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.integers(0, 10**6))
def test_json_fields_come_back_exactly(tmp_path_factory, x, count):
    path = tmp_path_factory.mktemp("json") / "data.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"x": x, "N": count, "unused": 1}).encode()))
    arguments = load_data(path, lambda x, N: None).arguments
    assert arguments.keys() == {"x", "N"}
    np.testing.assert_array_equal(arguments["x"], x)
    assert arguments["N"] == count

"""Damage that once ended in an abort, a hang, noise or a traceback."""

import io
import os
import re
import sqlite3
import zipfile
from contextlib import closing, suppress

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

import deciban as db
from deciban.program.loading import load_data
from deciban.tables import excel, parquet, read_table, write_table
from tests.classify.test_storage import MODELS, rewritten
from tests.fuzz import seeds
from tests.fuzz.mutations import as_zip


def test_a_workbook_that_aborts_its_reader(tmp_path, capfd):
    with zipfile.ZipFile(io.BytesIO(seeds.workbooks()[0][1])) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet2.xml"  # whose declared size stays small
    members[sheet] = members[sheet].replace(b'r="C3"', b'r="XFD1000000"')
    (tmp_path / "a.xlsx").write_bytes(as_zip(members))
    with pytest.raises(db.DecibanError, match="reader crashed"):
        read_table(tmp_path / "a.xlsx")
    assert not capfd.readouterr().err


def test_a_workbook_that_has_lost_its_middle(tmp_path):
    content = seeds.workbooks()[0][1]
    (tmp_path / "a.xlsx").write_bytes(content[:10] + content[content.index(b"PK\1\2") :])
    with pytest.raises(db.DecibanError, match="cannot be read as a workbook"):
        read_table(tmp_path / "a.xlsx")


def test_a_workbook_that_its_reader_never_finishes(tmp_path, monkeypatch):
    monkeypatch.setattr(excel, "BASE_SECONDS", 1)
    (tmp_path / "a.ods").write_bytes(seeds.open_document(seeds.OPEN_SHEET.replace(b"</table:table>", b"")))
    with pytest.raises(db.DecibanError, match="ran out of time"):
        read_table(tmp_path / "a.ods")


def test_no_flipped_bit_of_a_parquet_page_aborts_or_prints(tmp_path, capfd):
    pl.DataFrame({"x": [0.5, None, 2.0] * 3}).write_parquet(good := io.BytesIO(), compression="uncompressed")
    refusals = set()
    for at in range(4, 100):
        for bit in (1, 16):
            content = bytearray(good.getvalue())
            content[at] ^= bit
            (path := tmp_path / f"{at}-{bit}.parquet").write_bytes(content)
            try:
                read_table(path)
            except db.DecibanError as error:
                refusals.add(str(error).partition("(")[2].partition(")")[0])
    assert {"a page's header makes no sense", "its contents make no sense"} <= refusals
    assert not capfd.readouterr().err


def test_what_is_printed_while_parquet_is_read_is_passed_on(capfd):
    with suppress(KeyError), parquet._panics_unprinted():
        os.write(2, b"during ")
        raise KeyError
    os.write(2, b"after")
    assert capfd.readouterr().err == "during after"


def test_a_column_whose_name_is_a_pattern_to_polars(tmp_path):
    frame = pl.DataFrame({"y": [1], "*": pl.Series(["a"], dtype=pl.Categorical)})
    write_table(frame, tmp_path / "a.xlsx")
    assert load_data(tmp_path / "a.xlsx", lambda **columns: None).arguments.keys() == {"y", "*"}
    assert read_table(tmp_path / "a.xlsx").rows() == [(1, "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,^b$\n1,2\n", "Rename it"),
        ("\n" * 200 + "a,b\n1,2\n", "starts with 100 blank rows"),
        ("a,b\n1,2\n1,2,, ,x\n" + 'x"y,' * 5000 + "\n", "no name, 'x', in row 3"),
    ],
    ids=["pattern", "blank", "spare"],
)
def test_odd_delimited_files(content, message, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(db.DecibanError, match=message):
        read_table(tmp_path / "a.csv")


def test_a_long_word_in_a_header_is_scanned_once(tmp_path):
    (tmp_path / "a.csv").write_text(f"a,{'b' * 200_000}\n1,2\n")
    assert read_table(tmp_path / "a.csv").rows() == [("1", "2")]


def test_data_with_an_empty_key(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"y": 1, "": 2}')
    assert load_data(tmp_path / "a.jsonl", lambda **columns: None).arguments == {"y": [1], "": [2]}


def test_data_that_parses_and_is_too_deep_to_convert(tmp_path):
    (tmp_path / "a.json").write_text('{"y":' * 800 + "1" + "}" * 800)
    with suppress(db.DecibanError):  # how deep Python can go depends on its version
        assert "y" in load_data(tmp_path / "a.json", lambda y: None).arguments


def test_an_unclosed_string_is_scanned_once(tmp_path):
    (tmp_path / "a.bif").write_text('// From each mark, this would take minutes\n"' + '\\"' * 200_000)
    with pytest.raises(db.DecibanError, match="line 2: Expected"):
        db.Network.load(tmp_path / "a.bif")


@pytest.mark.filterwarnings("error")
def test_a_weight_that_makes_utilities_overflow(tmp_path):
    name, content = seeds.networks(".xdsl")[1]
    (tmp_path / name).write_bytes(content.replace(b"<weights>2", b"<weights>1e308"))
    with pytest.raises(db.DecibanError, match="an amount beyond"):
        db.InfluenceDiagram.load(tmp_path / name)


def test_a_count_matrix_under_another_name(tmp_path):
    db.Classifier().fit(*seeds.labelled("counts")).save(tmp_path / "model")
    arrays, (name, spoil) = load_file(tmp_path / "model"), described(b'"name":"counts"', b'"name":"x"')
    with pytest.raises(db.DecibanError, match="columns make no sense"):
        db.Classifier.load(rewritten(tmp_path / "model", arrays | {name: spoil(arrays[name])}))


def test_what_could_not_be_loaded_or_selected_is_not_fitted():
    with pytest.raises(db.DecibanError, match="alpha is 1e"):
        db.Classifier("multinomial", alpha=1e100).fit(["a", "b"], [0, 1])
    with pytest.raises(db.DecibanError, match="marks a pattern"):
        db.Classifier().fit({"^a$": ["a", "b"]}, [0, 1])


def described(pattern, replacement):
    return "description", lambda text: np.frombuffer(re.sub(pattern, replacement, text, count=1), np.uint8)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("sizes", lambda sizes: sizes * np.nan),
        ("classes", np.zeros_like),  # a key then has one class twice
        described(rb'(?<="terms":\[)[^,]+', b"1e30"),
        described(rb'(?<="alpha":)[^,]+', b"1e308"),
        described(rb'(?<="unit":)[^}]+', b"1e-300"),
        described(rb'(?<="classes":\[)[^]]+', b"0,1,Infinity"),
        described(rb'(?<="aspect":")(?=","column":"amount")', b"weekday"),
        described(rb'(?<="reason":")', rb"\\ud800"),
        described(rb'(?<="classes":\[)[^]]+', rb'"a","b","\\ud800"'),
    ],
)
def test_a_model_with_a_right_checksum_and_wrong_contents(name, spoil, tmp_path):
    arrays = load_file(MODELS / "default-1.deciban")
    with pytest.raises(db.DecibanError, match=r"makes? no sense"):
        db.Classifier.load(rewritten(tmp_path / "model", arrays | {name: spoil(arrays[name])}))


@pytest.mark.parametrize(
    "damage",
    [
        "summary SET json = '{'",
        "summary SET json = json_set(json, '$.weights', null)",
        "summary SET json = json_remove(json, '$.weights.terms[0]')",
        "summary SET json = json_remove(json, '$.totals[0][0]')",
        "counts SET entries = substr(entries, 2)",
        "counts SET entries = 'text'",
        "counts SET entries = x'00000000000000000701000000' WHERE bucket = (SELECT min(bucket) FROM counts)",
        "counts SET entries = x'00000000000000000001000000'",
        "messages SET features = substr(features, 2)",
        "messages SET label = 2",
    ],
)
def test_a_store_with_a_damaged_cell(damage, tmp_path):
    ((name, content),) = seeds.store()
    (tmp_path / name).write_bytes(content)
    with closing(sqlite3.connect(tmp_path / name, isolation_level=None)) as connection:
        connection.execute(f"UPDATE {damage}")
    with pytest.raises(db.DecibanError, match=r"damaged\. Restore it from a backup"):
        db.SpamFilter(tmp_path).learn(spam=seeds.EXAMPLES / "mail/prize.eml")


def test_a_store_whose_schema_is_not_text(tmp_path):
    ((name, content),) = seeds.store()
    (tmp_path / name).write_bytes(content.replace(b"CREATE TABLE summary", b"CREATE \xffABLE summary"))
    with pytest.raises(db.DecibanError, match="Restore it from a backup"):
        db.SpamFilter(tmp_path).status()


@pytest.mark.filterwarnings("error")
def test_a_tiny_gain_beside_a_loss(tmp_path):
    name, content = seeds.networks(".net")[1]
    (tmp_path / name).write_bytes(content.replace(b"((1 -2) (3 4))", b"((1e-320 -2) (-5 -5))"))
    assert db.InfluenceDiagram.load(tmp_path / name).solve().expected_utility == pytest.approx(-4)

import csv
import sys
import zipfile

import polars as pl
import pytest
from cyclopts import App

from deciban import DecibanError
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.cli.table_output import output_table
from deciban.tables import ReadOptions, append_columns, read_table, workbook_writing, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-cmd|x", "=5"]
PLAIN = ["-5", "+1.5e3", "-1 234,5", "-7%", "-", "+", "007", "a=b", "{=A1}", "<r><t>x</t></r>", "_x0041_"]
CELLS = pl.DataFrame({"=name": FORMULAS + PLAIN})


def test_formulas_are_guarded_in_csv(tmp_path):
    path = tmp_path / "a.csv"
    for frame in (CELLS, CELLS.cast(pl.Categorical)):
        write_table(frame, path)
        cells = [cell for (cell,) in csv.reader(path.read_text().splitlines())]
        assert cells == ["'=name", *(f"'{cell}" for cell in FORMULAS), *PLAIN]
    write_table(CELLS, path, guard_formulas=False)
    assert path.read_text().startswith("=name\n=1+1\n")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_other_formats_leave_text_as_it_is(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    write_table(CELLS, path)
    assert read_table(path).rows() == CELLS.rows()
    if suffix == "xlsx":
        with zipfile.ZipFile(path) as book:
            assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_cells_that_a_spreadsheet_cannot_hold_become_text(suffix, tmp_path):
    write_table(pl.DataFrame({"id": [2**62 + 1], "tags": [["a", "b"]]}), tmp_path / f"a.{suffix}")
    assert read_table(tmp_path / f"a.{suffix}").rows() == [(str(2**62 + 1), '["a", "b"]')]


def test_a_bad_destination_is_refused_before_any_work(saved, tmp_path):
    source = saved("a\n1\n", "mail/in.csv")
    (tmp_path / "link.csv").symlink_to(source)
    for name, inputs, message in [
        ("a.docx", [], "which format"),
        ("a.xlsx.gz", [], "which format"),
        ("absent/a.csv", [], "no folder"),
        ("link.csv", [source], "never overwritten"),
        ("mail/in.csv", [source.parent], "never overwritten"),
    ]:
        with pytest.raises(DecibanError, match=message):
            write_table(map(pytest.fail, ["work began"]), tmp_path / name, inputs=inputs)


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx", "parquet", "jsonl"])
def test_a_failure_leaves_the_old_file(suffix, saved, tmp_path):
    def batches():
        yield from [CELLS, CELLS]
        raise DecibanError("bad row")

    path = saved("old", f"a.{suffix}")
    with pytest.raises(DecibanError, match="bad row"):
        write_table(batches(), path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_excel_limits_are_errors(tmp_path, monkeypatch):
    with pytest.raises(DecibanError, match="'text' has 32,768 in row 3"):
        write_table(pl.DataFrame({"text": ["a", "😀" * 16_384]}), tmp_path / "a.xlsx")
    monkeypatch.setattr(workbook_writing, "MAX_ROWS", CELLS.height)
    write_table(CELLS, tmp_path / "a.xlsx")
    with pytest.raises(DecibanError, match="sheet holds"):
        write_table([CELLS, CELLS[:1]], tmp_path / "a.xlsx")


def test_results_never_replace_an_input_column():
    batch = pl.DataFrame({"p": [1], "p_2": [2]})
    assert append_columns(batch, {"p": [3], "q": [4]}).row(0, named=True) == {
        "p": 1,
        "p_2": 2,
        "p_3": 3,
        "q": 4,
    }


def test_a_pipe_gets_csv_and_a_terminal_a_table(capfd, monkeypatch):
    frame = pl.DataFrame({"text": ["\x1b[2J"] * 300, "p": 0.123456})
    output_table([frame[:1], frame[:1]], None)
    assert capfd.readouterr().out == "text,p\n" + "\x1b[2J,0.123456\n" * 2
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output_table(frame, None)
    printed = capfd.readouterr().out
    assert "\x1b[2J" not in printed and "0.1235" in printed and "200 of 300 rows" in printed


def test_the_flags_become_options():
    app = App(result_action="return_value")

    @app.default
    def command(*, reading: ReadFlags = NO_FLAGS):
        return reading.options()

    assert app([]) == ReadOptions()
    flags = [
        "--delimiter",
        "tab",
        "--decimal",
        "comma",
        "--date-order",
        "DMY",
        "--header-row",
        "2",
        "--no-quotes",
    ]
    assert app(flags) == ReadOptions(
        delimiter="\t", decimal=",", date_order="dmy", header_row=2, quotes=False
    )

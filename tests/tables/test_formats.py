from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from deciban import DecibanError
from deciban.tables import ReadOptions, TableFile, as_text, convert, infer_type, read_table, write_table

TABLE = pl.DataFrame(
    {
        "text": ['say "hi", twice', "two\nlines", None, "退款"],
        "team": ["NA", "None", "EU", "NA"],
        "code": ["007", "12", None, "1"],
        "count": [1, None, 3, 2**40],
        "whole": [1.0, 2.0, None, -4.0],
        "amount": [0.1 + 0.7, -1e-12, None, 1234.5],
        "urgent": [True, False, None, True],
        "day": [date(2024, 1, 2), None, date(1999, 12, 31), date(2024, 2, 29)],
        "moment": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(2024, 1, 2), datetime(2030, 6, 1, 23, 59)],
        "clock": [time(9, 30), time(0, 0, 1), None, time(23, 0)],
        "nothing": pl.Series([None] * 4, dtype=pl.String),
    }
)
SUFFIXES = ["csv", "tsv", "csv.gz", "xlsx", "parquet", "jsonl", "jsonl.gz"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_converts_to_the_same_values(suffix, tmp_path, tiny_blocks):
    path = tmp_path / f"a [1]*.{suffix}"
    write_table([TABLE[:1], TABLE[1:]], path)
    table = TableFile(path)
    frame = pl.concat(table.batches())
    assert table.columns == frame.columns == TABLE.columns
    for read, original in zip(frame, TABLE, strict=True):
        cell_type = infer_type(read, table.options)
        assert cell_type.kind == infer_type(original).kind, read.name
        assert convert(read, cell_type).to_list() == convert(original, cell_type).to_list()
    for name in ["team", "code", "count", "whole", "urgent", "day"]:
        assert as_text(frame[name]).equals(as_text(TABLE[name])), name


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_header_alone_is_a_table_without_rows(suffix, tmp_path):
    write_table(TABLE.clear(), tmp_path / f"a.{suffix}")
    assert read_table(tmp_path / f"a.{suffix}").shape == (0, TABLE.width)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl", "jsonl.gz"])
def test_a_cut_off_file_is_refused(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    write_table(TABLE, path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DecibanError, match=r"damaged|broken"):
        read_table(path)


def test_parquet_streams_and_names_an_impossible_date(tmp_path, tiny_blocks, monkeypatch):
    monkeypatch.setattr("deciban.tables.parquet._SMALL_FILE_CELLS", 0)
    TABLE.write_parquet(tmp_path / "a.parquet")
    batches = list(TableFile(tmp_path / "a.parquet").batches())
    assert len(batches) > 1 and pl.concat(batches).equals(TABLE)
    pl.DataFrame({"day": [0] * 20 + [2**31 - 1]}).cast(pl.Date).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(DecibanError, match=r"'day'.* row 21"):
        read_table(tmp_path / "a.parquet")


def workbook(path, corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(corner[0] + index, corner[1], row)
    return path


def test_choosing_a_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Cover=[["Hello"]], May=[["a", "b"], [1, 2]], June=[["a"], [3]])
    table = TableFile(path)
    assert table.columns == ["a", "b"] and "'May'" in table.notes[0]
    for sheet in ["june ", "3", 3]:
        assert read_table(path, ReadOptions(sheet=sheet)).rows() == [(3,)]
    with pytest.raises(DecibanError, match="Did you mean 'June'"):
        TableFile(path, ReadOptions(sheet="Jun"))


def test_a_sheet_with_margins_a_title_and_blank_rows(tmp_path):
    rows = [["Report"], [], ["name", 2024], ["a", 1.5], [], ["b", 2]]
    table = TableFile(workbook(tmp_path / "a.xlsx", (2, 1), Only=rows))
    assert pl.concat(table.batches()).to_dict(as_series=False) == {"name": ["a", "b"], "2024": [1.5, 2.0]}
    assert table.row_name(1).startswith("row 8 of")


def test_a_cell_beside_the_table_is_named(tmp_path):
    with pytest.raises(DecibanError, match="'check this' in row 3"):
        TableFile(workbook(tmp_path / "a.xlsx", Only=[["text"], ["a"], ["b", "check this"], ["c"]]))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_real_text_survives_saving(suffix, data, tmp_path):
    for name in ["sms_spam", "chinese_hotel_reviews"]:
        frame = (
            pl.read_parquet(data / "text" / f"{name}.parquet")
            .cast(pl.String)
            .with_columns(pl.all().replace("", None))
        )
        write_table(frame, tmp_path / f"a.{suffix}", guard_formulas=False)
        assert read_table(tmp_path / f"a.{suffix}").equals(frame)


def test_a_far_corner_is_refused_only_if_it_is_filled(tmp_path):
    for name, cell in [("formatted", None), ("filled", "x")]:
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["text", "a"])
            sheet.write("XFD20000", cell, book.add_format({"bold": True}))
    assert read_table(tmp_path / "formatted.xlsx").rows() == [("a",)]
    with pytest.raises(DecibanError, match="column XFD and row 20,000"):
        TableFile(tmp_path / "filled.xlsx")


def test_a_sheet_keeps_mixed_cells(tmp_path):
    rows = [
        ["a", "b", "c", "d", "e"],
        [1, True, "NA", date(2024, 1, 2), 1.234567891234e-12],
        ["x", 2, "NA", 5, "NA"],
    ]
    assert read_table(workbook(tmp_path / "a.xlsx", Only=rows)).rows() == [
        ("1", "true", "NA", "2024-01-02 00:00:00", "1.234567891234e-12"),
        ("x", "2", "NA", "5", "NA"),
    ]


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", '"x"', "1.5"], ["1", "x", "1.5"]),
        (["1", "2.5", "null"], [1.0, 2.5, None]),
        (["true", "2", "false"], ["true", "2", "false"]),
        (["2", "true", "0.5"], ["2", "true", "0.5"]),
        (['["a\\"b"]', '{"k": 1}', "3"], ['["a\\"b"]', '{"k": 1}', "3"]),
        (["1", "9" * 30], ["1", "9" * 30]),
        (["1", "9" * 50], ["1", "9" * 50]),
        (["NaN", "1.5"], [None, 1.5]),
    ],
)
def test_json_keeps_mixed_cells(cells, expected, small, saved, request):
    if small:
        request.getfixturevalue("tiny_blocks")
    path = saved("".join(f'{{"a long enough name": {cell}}}\n' for cell in cells), "a.jsonl")
    column = read_table(path).to_series()
    assert (column.fill_nan(None) if column.dtype.is_float() else column).to_list() == expected


def test_json_keys_may_come_late(saved, tiny_blocks):
    table = TableFile(saved('{"a": 1}\n' * 9 + '\n{"b": "x"}', "a.jsonl"))
    assert pl.concat(table.batches()).rows() == [(1, None)] * 9 + [(None, "x")]
    assert table.row_name(9).startswith("line 11") and table.notes == ["Skipped 1 blank line."]


@pytest.mark.parametrize(
    ("last", "row"), [('{"a": 2.5}', (2.5,)), ('{"a": true}', ("true",)), ('{"b": 1}', (None, 1))]
)
def test_the_end_of_a_long_json_block_can_change_the_schema(last, row, saved):
    assert read_table(saved('{"a": 1}\n' * 10_000 + last + "\n", "a.jsonl")).row(-1) == row


def test_a_json_list(saved):
    assert read_table(saved('[\n {"a": 1},\n {"a": 2}\n]', "export")).rows() == [(1,), (2,)]


@pytest.mark.parametrize(
    "line", ["[1]", "3", "null", '{"a": 1} {"a": 2}', '{"a": ', "[" * 100_000], ids=range(6)
)
def test_a_json_line_that_is_no_object_is_named(line, saved):
    with pytest.raises(DecibanError, match="line 2"):
        read_table(saved(f'{{"a": 1}}\n{line}\n{{"a": 3}}\n', "a.jsonl"))


def test_folders(saved, tmp_path):
    saved("café".encode("cp1252"), "mail/ham/1.txt")
    saved("退款".encode("utf-16"), "mail/spam/old/2.txt")
    saved(b"\0\1", "mail/spam/.DS_Store")
    saved("About", "mail/README")
    (tmp_path / "mail/ham/loop").symlink_to(tmp_path / "mail")
    table = TableFile(tmp_path / "mail")
    assert pl.concat(table.batches()).rows() == [("café", "ham"), ("退款", "spam")]
    assert "README" in table.notes[0] and table.row_name(0).endswith("1.txt")
    unlabelled = pl.concat(TableFile(tmp_path / "mail", labelled=False).batches())
    assert unlabelled["file"].to_list() == ["README", "ham/1.txt", "spam/old/2.txt"]
    assert read_table(tmp_path / "mail/spam/old").rows() == [("2.txt", "退款")]

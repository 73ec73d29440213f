import json
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.tables import (
    CellType,
    ReadOptions,
    Spellings,
    as_text,
    convert,
    fold,
    fold_one,
    infer_as,
    infer_type,
)
from deciban.tables.cells import convert_as
from deciban.tables.numbers import parse_numbers


def column(*cells):
    return pl.Series("x", cells, pl.String)


def typed(*cells, **options):
    return convert(column(*cells), infer_type(column(*cells), ReadOptions(**options))).to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2.5 ", "-3e2", ".5", "+7"], [1, 2.5, -300, 0.5, 7]),
        (["1,5", "1.234", "1.234.567,8", ",5"], [1.5, 1234, 1234567.8, 0.5]),
        (["1,234", "1,234,567", "12,34,567.5"], [1234, 1234567, 1234567.5]),
        (["1 234,5", "1\u202f234", "1'000", "2’000"], [1234.5, 1234, 1000, 2000]),
        (["$1,234.50", "-$3", "$-3", "($4.5)", "5 USD", "Rs. 7", "$.5"], [1234.5, -3, -3, -4.5, 5, 7, 0.5]),
        (["12.5%", "7 %", "−3", "4-", "１２．５", "−1e−2"], [0.125, 0.07, -3, -4, 12.5, -0.01]),
        (["NA", "n/a", "?", "-", "null", "#N/A", "NaN", " ", None, "1"], [None] * 9 + [1]),
        (["NA"] * 20 + ["1"], [None] * 20 + [1]),
        (["0.123", "1.234"], [0.123, 1.234]),
        (["Yes", "no ", "TRUE", "false", "?"], [True, False, True, False, None]),
    ],
)
def test_numbers_and_booleans(cells, values):
    assert typed(*cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["NA", "None", "EU"],
        ["NA", "NA"],
        ["1", "2", "3+"],
        ["1.2.3", "1.2.10", "2.0.1"],
        ["10-12", "13-15"],
        ["192.168.1.1"],
        ["123-45-6789"],
        ["May", "June"],
        ["room 12", "flat 2024"],
        ["inf", "nan"],
        ["1,2,3"],
    ],
)
def test_what_stays_a_string(cells):
    assert infer_type(column(*cells)).kind == "string" and typed(*cells) == cells


def test_empty_columns():
    for series in [column(None, " "), column(), pl.Series([float("nan")]), pl.Series([None])]:
        assert infer_type(series).kind == "empty"
        assert convert(series, CellType("date")).to_list() == [None] * len(series)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-03-25", "2024-03-25"),
        ("2024/3/25 7:05", "2024-03-25 07:05"),
        ("2024-03-25T07:05:09.25Z", "2024-03-25 07:05:09.25"),
        ("2024-03-25 07:05:00+05:30", "2024-03-25 01:35"),
        ("25/03/2024", "2024-03-25"),
        ("3/25/24 12:05 AM", "2024-03-25 00:05"),
        ("03/25/2024 1:05:09\u202fPM", "2024-03-25 13:05:09"),
        ("01.02.2024", "2024-02-01"),
        ("25-Mar-99", "1999-03-25"),
        ("March 25th, 2024 at 7:05 p.m.", "2024-03-25 19:05"),
        ("Mon, 25 Mar 2024 07:05:00 -0100", "2024-03-25 08:05"),
        ("Sept. 5, 2024 07:05 EST", "2024-09-05 12:05"),
        ("25. März 2024", "2024-03-25"),
        ("25 de marzo de 2024", "2024-03-25"),
        ("2024年3月25日", "2024-03-25"),
        ("2024-03", "2024-03-01"),
        ("Mar 2024", "2024-03-01"),
        ("14:30", "1970-01-01 14:30"),
        ("05/05/2024", "2024-05-05"),
    ],
)
def test_dates(cell, moment):
    assert typed(cell, "N/A") == [datetime.fromisoformat(moment), None]


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("$1,234", "decimal", {".": 1234, ",": 1.234}),
        ("01/02/2024", "date_order", {"dmy": datetime(2024, 2, 1), "mdy": datetime(2024, 1, 2)}),
        ("24-01-15", "date_order", {"dmy": datetime(2015, 1, 24), "ymd": datetime(2024, 1, 15)}),
    ],
)
def test_ambiguity_names_the_option(cell, option, readings):
    with pytest.raises(DecibanError, match=f"'x'.*--{option.replace('_', '-')}"):
        infer_type(column(cell))
    for choice, value in readings.items():
        assert typed(cell, **{option: choice}) == [value]


def test_cells_outrank_the_file_which_outranks_the_model():
    known = CellType.from_dict(json.loads(json.dumps(infer_type(column("1,5")).to_dict())))
    assert infer_as(column("1.234"), "number", known=known).decimal == ","
    assert infer_as(column("1.234"), "number", ReadOptions(decimal="."), known).decimal == "."
    assert infer_as(column("1.5"), "number", ReadOptions(decimal=","), known).decimal == "."
    assert infer_as(column("1/25/2024"), "date", ReadOptions(date_order="dmy")).date_order == "mdy"


def test_a_spelling_that_no_cell_settled_is_left_open():
    assert convert(column("1,5"), infer_type(column("1", "2"))).item() == 1.5
    with pytest.raises(DecibanError, match="--date-order"):
        convert(column("01/02/2024"), infer_type(column("2024-01-02")))


def test_a_known_role_accepts_more():
    for kind, cell, value in [
        ("number", "007", 7),
        ("boolean", "Y", True),
        ("date", "20240325", datetime(2024, 3, 25)),
    ]:
        assert convert(column(cell), infer_as(column(cell), kind)).item() == value
    assert convert(pl.Series([1.0, 0.0]), CellType("boolean")).to_list() == [True, False]


@pytest.mark.parametrize(
    ("good", "bad"),
    [([f"{n}.5" for n in range(20)], "about 3"), ([f"2024-02-{n:02}" for n in range(1, 21)], "2024-02-30")],
)
def test_a_slip_is_pointed_out_rather_than_changing_the_type(good, bad):
    with pytest.raises(DecibanError, match=f"'x' has '{bad}' in row 3 "):
        cells = column(*good[:2], bad, *good[2:])
        convert(cells, infer_type(cells), "t.csv")


def test_typed_columns_pass_through():
    assert convert(pl.Series([1.234, float("nan")]), CellType("number", ",")).to_list() == [1.234, None]
    noon = pl.Series([datetime(2024, 1, 1, 12, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo")
    assert convert(noon, infer_type(noon)).item() == datetime(2024, 1, 1, 12)
    assert infer_type(column("1.5", "2").cast(pl.Categorical)).kind == "number"
    assert as_text(pl.Series([1e15, 0.5, float("inf"), None])).to_list() == [
        "1" + "0" * 15,
        "0.5",
        "inf",
        None,
    ]


@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")]),
    form=st.sampled_from(["{}", "{} €", "£{}"]),
)
def test_formatted_amounts_are_read_back(cents, marks, form):
    spelling = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [form.format(f"{cent / 100:,.2f}".translate(spelling)) for cent in cents]
    assert typed(*cells) == [cent / 100 for cent in cents]


@given(
    moment=st.datetimes(datetime(1900, 1, 2), datetime(2100, 1, 1)),
    form=st.sampled_from(["%d/%m/%Y %H:%M:%S %z", "%b %d, %Y %I:%M:%S %p %z", "%Y-%m-%dT%H:%M:%S%z"]),
    ahead=st.integers(-720, 720),
)
def test_formatted_moments_are_read_back(moment, form, ahead):
    moment = moment.replace(microsecond=0)
    cell = moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=ahead))).strftime(form)
    assert typed(cell, date_order="dmy") == [moment]


@given(st.lists(st.text("aAßSΣσςİiIéÉe\u0301 \xa0\t\x1f", min_size=1, max_size=5), max_size=8))
def test_fold_equals_its_twin(cells):
    assert fold(column(*cells)).to_list() == [fold_one(cell) for cell in cells]


@given(st.permutations(["spam", "Spam", "Spam ", "HAM", "ham", "e\u0301", "é", "é", " "]), st.integers(0, 9))
def test_spellings_ignore_order_and_batches(cells, cut):
    one, other = Spellings(), Spellings()
    one.add(column(*cells[:cut]))
    other.add(column(*cells[cut:]))
    both = one.merge(other)
    assert both.apply(column("spam", "HAM", "e\u0301", " ")).to_list() == ["Spam", "ham", "é", None]
    assert "'HAM' into 'ham'" in both.note("label")


def test_known_spellings_win_and_stay_apart():
    spellings = Spellings(["Spam", "a", "A"])
    cells = column("SPAM", "SPAM", "a", "A")
    assert spellings.note("label") is None
    spellings.add(cells)
    assert spellings.apply(cells).to_list() == ["Spam", "Spam", "a", "A"]


SPELT = st.sampled_from(["1", "1.5", "1,5", "1,234", "1.234,50", ".5", "-3", "nan", "inf", "1e999", "N/A"])
AMOUNTS = st.builds(
    "{}{}{}".format, st.sampled_from(["", "$", "$", "kr", "kr."]), SPELT, st.sampled_from(["", " €"])
)


@given(st.lists(AMOUNTS, min_size=2, max_size=3), st.sampled_from(".,"))
def test_a_cell_is_read_alike_whichever_cell_comes_first(cells, decimal):
    together = parse_numbers(column(*cells), decimal).to_list()
    assert repr(together) == repr(parse_numbers(column("1%", *cells), decimal).to_list()[1:])


@given(st.lists(st.none() | AMOUNTS, min_size=1, max_size=3), st.sampled_from([None, ".", ","]))
def test_reading_once_is_inferring_and_then_converting(cells, decimal):
    cells, known = column(*cells), CellType("number", decimal=decimal)

    def outcome(read):
        try:
            return read().to_list()
        except DecibanError as error:
            return str(error)

    twice = outcome(lambda: convert(cells, infer_as(cells, "number", known=known)))
    assert outcome(lambda: convert_as(cells, "number", ReadOptions(), known, "")) == twice


def test_fractions_of_a_second_may_have_one_length_or_several():
    for fractions in (["123", "500"], ["123", "5"]):
        cells = column(*(f"2024-01-02 03:04:05.{fraction}" for fraction in fractions))
        assert convert(cells, infer_type(cells)).dt.microsecond().to_list() == [123_000, 500_000]

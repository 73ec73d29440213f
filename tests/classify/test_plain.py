"""Cells that are read without a data frame come out as the tables' reader would give them."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deciban as db
from deciban.classify import frames
from deciban.classify.frames import Piece
from deciban.classify.layout import Column
from deciban.classify.strings import Strings

WHOLE = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9)
TIMES = st.datetimes(datetime(1900, 1, 1), datetime(2099, 12, 31))
MOMENTS = st.builds(
    lambda moment, joint, length: moment.isoformat(joint)[:length],
    TIMES,
    st.sampled_from(" T"),
    st.sampled_from([10, 16, 19]),
)
ODD_MOMENTS = st.sampled_from(
    ["2023-02-29", "2024-01-01 24:00", "2024-01-01T00:00:60", "", date(2024, 2, 29)]
)
ODD_WORDS = st.sampled_from(["1.0", "N/A", " a ", "", "\ud83d", 2.0, 2.5, -0.0, np.nan, np.inf, True])
CELLS = {
    "number": WHOLE | st.floats() | st.sampled_from([-0.0, "1,5", True]),
    "date": MOMENTS | TIMES | ODD_MOMENTS,
    "boolean": st.booleans() | st.sampled_from(["yes", "no", "true", "false", "Y", 1]),
    "category": st.text(max_size=5) | WHOLE | ODD_WORDS,
}
FORMS = [list, lambda cells: np.array(cells, object), lambda cells: pd.Series(cells, dtype=object)]


def outcome(column, cells):
    try:
        read = Piece({"x": cells}).cells(column, "x")
    except db.DecibanError as error:
        return str(error)
    if isinstance(read, Strings):
        return [read.value(code) for code in read.codes], read.level_keys[read.codes].tolist()
    return list(map(repr, read.tolist()))


def assert_both_readings_agree(column, cells):
    quick = outcome(column, cells)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "read_plain", lambda role, cells: None)
        assert quick == outcome(column, cells)


@pytest.mark.parametrize("role", CELLS)
@given(source=st.data(), exact=st.booleans(), form=st.sampled_from(FORMS))
def test_both_readings_agree(role, source, exact, form):
    cells = source.draw(st.lists(st.none() | CELLS[role], min_size=1, max_size=3))
    assert_both_readings_agree(Column("x", role, exact), form(cells))


@pytest.mark.parametrize("role", CELLS)
def test_both_readings_agree_on_typed_columns(role):
    moments = ["2024-02-29 13:00:00.123456789", None]
    for cells in (
        np.array([1, 7], np.uint8),
        np.array([0.1, 2], np.float32),
        np.array([True, False]),
        np.array(moments, "M8[ns]"),
        np.ma.masked_array([1.0, 2], [False, True]),
        pd.Series(pd.to_datetime(moments[:1])),
        pd.Series(pd.to_datetime(moments)).dt.tz_localize("Asia/Tokyo"),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([3, None, 3], dtype="category"),
        pd.Series(["a", None]),
        pl.Series([2**40, None]),
        pl.Series(["a", None], dtype=pl.Categorical),
        pl.Series([date(2024, 1, 2), None]),
        pl.Series([[1], [2]]),
    ):
        assert_both_readings_agree(Column("x", role), cells)


@given(st.lists(WHOLE | st.floats(-1e9, 1e9) | st.just(1.234), max_size=3))
def test_numbers_keep_their_value_beside_texts(numbers):
    assert outcome(Column("x", "number"), ["2,5", *numbers]) == ["2.5", *(repr(float(n)) for n in numbers)]


def test_a_bad_text_among_numbers_is_named_by_its_row():
    assert "'many' in row 3" in outcome(Column("x", "number"), [1.5, 2, "many"])


@pytest.mark.parametrize("kind", ["default", "multinomial"])
def test_a_matrix_gives_one_answer_in_any_order_of_memory(kind):
    random = np.random.default_rng(0)
    matrix, labels = random.normal(size=(1200, 60)), random.integers(2, size=1200)
    expected = db.Classifier(kind).fit(matrix.tolist(), labels)
    columns_first = np.asfortranarray(matrix)
    model = db.Classifier(kind).fit(columns_first, labels)
    for rows in (matrix, columns_first, pd.DataFrame(matrix), matrix[:1]):
        assert model.predict_proba(rows) == pytest.approx(expected.predict_proba(matrix)[: len(rows)])
    assert model.model_.tally.counts == expected.model_.tally.counts

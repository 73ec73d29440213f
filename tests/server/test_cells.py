"""Cells that are read directly come out as the tables' reader would give them."""

from datetime import datetime

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.classify.frames import Piece
from deciban.classify.layout import Column
from deciban.classify.strings import Strings
from deciban.server.cells import read_cells
from deciban.tables import as_frame

WHOLE = st.integers(-(2**63), 2**64 - 1)
MOMENTS = st.builds(
    lambda moment, joint, length: moment.isoformat(joint)[:length],
    st.datetimes(datetime(1900, 1, 1), datetime(2099, 12, 31)),
    st.sampled_from(" T"),
    st.sampled_from([10, 16, 19]),
)
CELLS = {
    "number": WHOLE | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([-0.0, "1,5", True]),
    "date": MOMENTS
    | MOMENTS
    | st.sampled_from(["2023-02-29", "2024-01-01 24:00", "2024-01-01T00:00:60", ""]),
    "boolean": st.booleans() | st.sampled_from(["yes", "no", "true", "false", "Y", 1]),
    "category": st.text(max_size=5) | WHOLE | st.sampled_from(["1.0", "N/A", " a ", "", 2.0]),
}


def outcome(read):
    try:
        cells = read()
    except DecibanError as error:
        return str(error)
    if isinstance(cells, Strings):
        return [cells.value(code) for code in cells.codes], cells.level_keys[cells.codes].tolist()
    return list(map(repr, cells.tolist()))


@pytest.mark.parametrize("role", CELLS)
@given(source=st.data(), exact=st.booleans())
def test_both_readings_agree(role, source, exact):
    cells, column = (
        source.draw(st.lists(st.none() | CELLS[role], min_size=1, max_size=3)),
        Column("x", role, exact),
    )
    is_plain = {type(cell) in (int, float) for cell in cells if cell is not None}
    assume(role != "number" or len(is_plain) < 2)  # a frame would turn the numbers into text
    slow = outcome(lambda: Piece(as_frame({"x": cells})).cells(column, "x"))
    assert outcome(lambda: read_cells(column, cells)) == slow


@given(st.lists(WHOLE | st.floats(-1e9, 1e9) | st.just(1.234), max_size=3))
def test_json_numbers_keep_their_value_beside_texts(numbers):
    read = read_cells(Column("x", "number"), ["2,5", *numbers])
    assert read.tolist() == [2.5, *map(float, numbers)]


def test_a_bad_text_among_numbers_is_named_by_its_row():
    with pytest.raises(DecibanError, match="'many' in row 3"):
        read_cells(Column("x", "number"), [1.5, 2, "many"])

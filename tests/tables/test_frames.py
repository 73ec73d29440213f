import subprocess
import sys
from datetime import UTC, datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from deciban import DecibanError
from deciban.tables import as_frame, has_names

COLUMNS = {"age": [30.0, None], "team": [None, "a"]}
ROWS = [(30.0, None), (None, "a")]


@pytest.mark.parametrize(
    "rows",
    [
        COLUMNS,
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        nw.from_native(pl.DataFrame(COLUMNS)),
        pd.DataFrame(COLUMNS, index=[7, 3]),
        pd.DataFrame(COLUMNS).astype(object),
        pd.DataFrame(COLUMNS).astype({"age": "Int32", "team": "category"}),
        pd.DataFrame(COLUMNS).astype({"age": "float32", "team": "string[python]"}),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        [{"age": 30}, {"team": "a"}],
    ],
)
def test_named_rows(rows):
    frame = as_frame(rows).fill_nan(None)
    assert has_names(rows) and frame.columns == ["age", "team"] and frame.rows() == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        np.array([[30, np.nan], [None, "a"]], object),
        pd.DataFrame(ROWS),
        [[np.int8(30), pd.NA], ROWS[1]],
    ],
)
def test_positional_rows(rows):
    frame = as_frame(rows).fill_nan(None)
    assert not has_names(rows) and frame.columns == ["x0", "x1"] and frame.rows() == ROWS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a", 1, 2.5, True, None], ["a", "1", "2.5", "true", None]),
        ([1, True], ["1", "true"]),
        ([True, float("nan")], [True, None]),
        ([1, 2.5], [1.0, 2.5]),
        ([2**70], [str(2**70)]),
        (["cut \ud83d"], ["cut \ufffd"]),
        ([datetime(2024, 1, 1), pd.NaT], [datetime(2024, 1, 1), None]),
        ([pd.NaT, datetime(2024, 1, 1)], [None, datetime(2024, 1, 1)]),
        (np.array(["a", "b"]), ["a", "b"]),
        (np.array(["2024-01-01", "NaT"], "M8[s]"), [datetime(2024, 1, 1), None]),
        (pd.Series([datetime(2024, 1, 1, tzinfo=UTC)]), [datetime(2024, 1, 1, tzinfo=UTC)]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series([None, None], dtype="category"), [None, None]),
        (pa.chunked_array([["a"], ["b"]]), ["a", "b"]),
        (nw.from_native(pl.Series([1]), series_only=True), [1]),
        ([], []),
    ],
)
def test_one_column(cells, expected):
    assert as_frame(cells).to_series().to_list() == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2], [3]], "Row 2"),
        ([{"a": 1}, "b"], "Row 2"),
        (["a", ["b"]], "Row 2"),
        ({"a": [1], "b": [1, 2]}, "'b' has 2"),
        ({"a": 1}, "list of cells"),
        (np.zeros((1, 1, 1)), "shape"),
        ("text", "str"),
        (None, "NoneType"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "called 'a'"),
    ],
)
def test_what_is_no_table(rows, message):
    with pytest.raises(DecibanError, match=message):
        as_frame(rows)


def test_pandas_and_excel_need_no_pyarrow(tmp_path):
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas as pd; from deciban.tables import as_frame, read_table, write_table\n"
        "frame = as_frame(pd.DataFrame({'a': ['x', None], 'b': pd.Categorical([None, 'y'])}))\n"
        "write_table(frame, 'a.xlsx'); print(read_table('a.xlsx').rows())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert printed.strip() == "[('x', None), (None, 'y')]"

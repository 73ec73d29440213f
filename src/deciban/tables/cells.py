"""Give a column its type after it has been read: infer the type, then convert."""

from collections.abc import Callable, Mapping

import polars as pl

from deciban.errors import DecibanError, unknown_name
from deciban.tables import dates, numbers
from deciban.tables.frames import cell_text
from deciban.tables.names import MISSING_MARKS, SPACES, Where, row_name, shown
from deciban.tables.options import AUTOMATIC, CellType, Customary, Kind, ReadOptions

_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_TRUTHS |= {"wahr": True, "falsch": False, "vrai": True, "faux": False}
# These mean true and false only in a column that is known to be boolean.
_LOOSE_TRUTHS = _TRUTHS | dict.fromkeys(["t", "y", "1", "1.0", "on", "ja", "oui", "sí"], True)
_LOOSE_TRUTHS |= dict.fromkeys(["f", "n", "0", "0.0", "off", "nein", "non"], False)
_DTYPES: dict[str, pl.DataType] = {"number": pl.Float64(), "boolean": pl.Boolean(), "date": dates.MOMENT}
_EXAMPLES = {"number": "a number", "boolean": "yes, no, true or false", "date": "a date such as 2024-12-31"}
_SLIP_SHARE = 0.001
_VALUES_A_SLIP = 12
_PEEK = 12
_CLUE_CELLS = 20_000
_EXACT_INTEGERS = 2**63
_LEADING_ZERO = "^[-+]?0[0-9]"


def infer_type(series: pl.Series, options: ReadOptions = AUTOMATIC) -> CellType:
    """What a column holds. Cells that could be read in two ways, with no clue to which, are an error.

    >>> infer_type(pl.Series(["1.234,50 €", "N/A", "7 €"]))
    CellType(kind='number', decimal=',', date_order=None)
    >>> infer_type(pl.Series(["007", "123"])).kind
    'string'
    """
    if (kind := _own_kind(series)) is not None:
        return CellType(kind)
    text = series.unique(maintain_order=True) if series.dtype != pl.String else series
    text = text.cast(pl.String).drop_nulls()
    peek = _present(text.head(_PEEK).to_list())
    words = sum(not numbers.could_be_number(cell) for cell in peek)
    if words <= (len(peek) > 1) and (found := _as_numbers(text, peek, options)):
        return found
    if all(cell.lower() in _TRUTHS for cell in peek):
        cells = _tidy(text.unique()).drop_nulls()
        if len(cells) and cells.str.to_lowercase().is_in(list(_TRUTHS)).all():
            return CellType("boolean")
    if all(map(dates.could_be_date, peek)) and (found := _as_dates(text, options)):
        return found
    return CellType("string" if peek or text.str.strip_chars(SPACES).str.len_bytes().sum() else "empty")


def infer_as(
    series: pl.Series, kind: Kind, options: ReadOptions = AUTOMATIC, known: CellType | None = None
) -> CellType:
    """How a column of a known kind is spelt: by its cells, else by `options`, else as the `known` type was.

    >>> infer_as(pl.Series(["01/02/2024"]), "date", known=CellType("date", date_order="dmy")).date_order
    'dmy'
    """
    return _read_as(series, kind, options, known)[0]


def convert_as(
    series: pl.Series, kind: Kind, options: ReadOptions, known: CellType | None, where: Where
) -> pl.Series:
    """`convert` by the type that `infer_as` finds, reading the cells only once."""
    cell_type, values = _read_as(series, kind, options, known)
    return convert(series, cell_type, where) if values is None else values.alias(series.name)


def _read_as(
    series: pl.Series, kind: Kind, options: ReadOptions, known: CellType | None
) -> tuple[CellType, pl.Series | None]:
    """The type, and the values if finding it has read them all."""
    if kind not in ("empty", "string", *_DTYPES):
        raise unknown_name("kind of cell", kind, ["string", *_DTYPES])
    if kind not in ("number", "date"):
        return CellType(kind), None
    known = known or CellType(kind)
    decimal = _likely_decimal(options, known.decimal) if kind == "number" else None
    if not _is_text(series):
        order = options.date_order or known.date_order if kind == "date" else None
        return CellType(kind, decimal=decimal, date_order=order), None
    if kind == "number" and (values := _clean_numbers(series, decimal)) is not None:
        return CellType(kind, decimal=decimal), values
    cells, order = _tidy(series.cast(pl.String)), None
    if kind == "number":
        decimal, values = _read_numbers(cells, decimal)
    else:
        usual = {dates.customary_order(cells), known.date_order} - {None}
        order, values = _read_dates(cells, options.date_order or (usual.pop() if len(usual) == 1 else None))
    complete = values.null_count() == cells.null_count()
    return CellType(kind, decimal=decimal, date_order=order), values if complete else None


def _likely_decimal(options: ReadOptions, known: str | None) -> str | None:
    if isinstance(options, Customary) and known and options.decimal not in (None, known):
        return None if options.by_delimiter else known
    return options.decimal or known


def convert(series: pl.Series, cell_type: CellType, where: Where = "") -> pl.Series:
    """The column as Float64, Boolean, Datetime (microseconds, no zone) or String, with null for gaps.

    `where` is the table's name, or a function that names the row at an index, as `TableFile.rows_from` gives.

    >>> convert(pl.Series(["1.234,50 €", "N/A"]), CellType("number", decimal=",")).to_list()
    [1234.5, None]
    """
    kind = cell_type.kind
    if kind in ("string", "empty"):
        return as_text(series)
    own_kind = _own_kind(series)
    if own_kind == "empty":
        return pl.Series(series.name, dtype=_DTYPES[kind]).extend_constant(None, len(series))
    if own_kind == kind or (own_kind, kind) == ("boolean", "number"):
        return _typed(series, kind)
    if kind == "number" and (values := _clean_numbers(series, cell_type.decimal)) is not None:
        return values
    cells = _tidy(series if series.dtype == pl.String else as_text(series))
    if kind == "boolean":
        values = cells.str.to_lowercase().replace_strict(_LOOSE_TRUTHS, default=None, return_dtype=pl.Boolean)
    elif kind == "number":
        decimal = cell_type.decimal
        values = numbers.parse_numbers(cells, decimal) if decimal else _read_numbers(cells, None)[1]
    else:
        order = cell_type.date_order
        values = _read_dates(cells, order or dates.customary_order(cells), fixed=bool(order))[1]
    if values.null_count() > cells.null_count():
        row = (values.is_null() & cells.is_not_null()).arg_true()[0]
        raise DecibanError(
            f"The column {series.name!r} has {shown(cells[row])} in {row_name(where, row)}, where it needs "
            f"{_EXAMPLES[kind]}{_spelling(cell_type)}. Correct the cell or leave it empty."
        )
    return values.alias(series.name)


def as_text(series: pl.Series) -> pl.Series:
    """A column as strings that are the same whichever format it came from. An empty string is null.

    >>> [as_text(pl.Series([cell])).item() for cell in (1, 1.0, "1", "1.0", "007", True)]
    ['1', '1', '1', '1', '007', 'true']
    """
    dtype = series.dtype
    if _is_text(series):
        text = series.cast(pl.String)
        if text.str.ends_with(".0").any():
            text = text.str.replace(r"^(-?(?:0|[1-9][0-9]*))\.0$", "$1")
        return text.replace("", None) if (text == "").any() else text
    if dtype.is_float() or dtype.is_decimal():
        values = series.cast(pl.Float64) if dtype.is_decimal() else series.fill_nan(None)
        whole = (values == values.round()) & (values.abs() < float(_EXACT_INTEGERS))
        return values.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, values.cast(pl.String))
    if dtype == pl.Datetime:
        return _typed(series, "date").dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(series.name, [cell_text(cell) for cell in series.to_list()], pl.String)
    return series.cast(pl.String)


def spelling_clues(sample: pl.DataFrame) -> tuple[set[str], set[str]]:
    """The decimal marks and the date orders that the columns of a table's first rows plainly use."""
    decimals: set[str] = set()
    orders: set[str] = set()
    for column in sample.head(max(_PEEK, _CLUE_CELLS // max(1, sample.width))).iter_columns():
        if column.dtype != pl.String:
            continue
        peek = _present(column.head(_PEEK).to_list())
        if any(cell[:1].isdigit() or numbers.could_be_number(cell) for cell in peek) or not peek:
            cells = _present(list(set(column.to_list())))
            decimals |= numbers.decimal_clue(cells)
            orders |= dates.order_clue(cells)
    return decimals, orders


def _is_text(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def _own_kind(series: pl.Series) -> Kind | None:
    """The kind that the column's data type settles; None for text, which has to be read."""
    dtype = series.dtype
    if series.null_count() == len(series) or (dtype.is_float() and series.is_nan().all()):
        return "empty"
    if dtype.is_numeric() or dtype == pl.Duration:
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype.is_temporal():
        return "date"
    return None if _is_text(series) else "string"


def _typed(series: pl.Series, kind: Kind) -> pl.Series:
    dtype = series.dtype
    if dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if dtype == pl.Time:
        return (series.cast(pl.Int64) // 1000).cast(dates.MOMENT)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    values = series.cast(_DTYPES[kind])
    return values.fill_nan(None) if dtype.is_float() and values.is_nan().any() else values


def _present(cells: list[str | None]) -> list[str]:
    stripped = (cell.strip(SPACES) for cell in cells if cell is not None)
    return [cell for cell in stripped if cell.lower() not in MISSING_MARKS]


def _tidy(text: pl.Series) -> pl.Series:
    """The cells without outer spaces, and with null for the missing marks."""
    cells = text.str.strip_chars(SPACES)
    rows = cells.str.contains(r"^(?:[^0-9]{0,8}|#.*|0000-.*)$").arg_true()
    if not len(rows):
        return cells
    marked = cells.gather(rows).str.to_lowercase().is_in(list(MISSING_MARKS))
    return cells.scatter(rows.filter(marked), None)


def _spelling(cell_type: CellType) -> str:
    if cell_type.decimal:
        return f" with a decimal {'point' if cell_type.decimal == '.' else 'comma'}"
    return f", or one in the order {cell_type.date_order}" if cell_type.date_order else ""


def _clean_numbers(text: pl.Series, decimal: str | None) -> pl.Series | None:
    """The quick way, if each cell is a gap or a number as it stands. With no `decimal`, none may show one."""
    if text.dtype != pl.String or (not decimal and text.str.contains("[.,．，]").any()):
        return None
    values = numbers.parse_numbers(text, decimal or ".")
    if values.null_count() > text.null_count() and _tidy(text.filter(values.is_null())).count():
        return None
    return values.fill_nan(None) if values.is_nan().any() else values


def _as_numbers(text: pl.Series, peek: list[str], options: ReadOptions) -> CellType | None:
    if len(marks := numbers.decimal_clue(peek)) == 1:  # the first cells show the mark, and the rest may agree
        mark = marks.pop()
        if numbers.is_number(text, mark).all():
            return None if text.str.contains(_LEADING_ZERO).any() else CellType("number", decimal=mark)
    values = text.cast(pl.Float64, strict=False)
    cells = _tidy(text).drop_nulls() if values.has_nulls() else text
    if cells.str.contains(_LEADING_ZERO).any() or not cells.str.contains("[0-9０-９]").any():
        return None
    if values.has_nulls():
        misfits = {mark: ~numbers.is_number(cells, mark) for mark in ".,"}
        slips = cells.filter(misfits["."] & misfits[","])
        if len(slips) > max(1, len(cells) * _SLIP_SHARE):
            return None
        # A rare word among many different numbers is a typing mistake, which `convert` points out.
        if len(slips) and cells.n_unique() < _VALUES_A_SLIP * slips.n_unique():
            return None
        counts = {mark: misfit.sum() for mark, misfit in misfits.items()}
        if counts["."] != counts[","]:
            return CellType("number", decimal="." if counts["."] < counts[","] else ",")
    elif any(map(numbers.SHOWS_MARK["."].fullmatch, cells.head(_PEEK))):
        return CellType("number", decimal=".")
    marked = cells.filter(cells.str.contains("[.,]"))
    if not values.has_nulls():
        if not marked.str.contains(numbers.TWO_WAY).all():
            return CellType("number", decimal=".")
        marked = marked.head(1)
    if not len(marked) and isinstance(options, Customary):
        return CellType("number")
    if options.decimal or not len(marked):
        return CellType("number", decimal=options.decimal)
    return CellType("number", decimal=_read_numbers(marked, None)[0])


def _as_dates(text: pl.Series, options: ReadOptions) -> CellType | None:
    cells = _tidy(text).drop_nulls()
    if not len(cells) or cells[0].isdecimal():
        return None
    fits = dates.parse_uniform(cells, ("dmy", "mdy"))
    if fits is None:
        cells = cells.unique(maintain_order=True)
        parts = dates.date_parts(cells)
        if (parts["a"].is_null() & parts["hour"].is_null()).any():
            return None
        fits = _date_fits(parts, options.date_order)
        # A few impossible days in a column of dates are mistakes, which `convert` points out.
        if min(fit.null_count() for fit in fits.values()) > len(cells) / 10:
            return None
    order = options.date_order or dates.customary_order(cells)
    return CellType("date", date_order=_choose(cells, fits, order, _two_dates)[0])


def _read_numbers(cells: pl.Series, preferred: str | None) -> tuple[str | None, pl.Series]:
    first = numbers.parse_numbers(cells, preferred or ".")
    if preferred and first.null_count() == cells.null_count():
        return preferred, first
    fits = {
        mark: first if mark == (preferred or ".") else numbers.parse_numbers(cells, mark) for mark in ".,"
    }
    return _choose(cells, fits, preferred, _two_numbers)


def _read_dates(cells: pl.Series, preferred: str | None, fixed: bool = False) -> tuple[str | None, pl.Series]:
    orders = [preferred] if preferred and fixed else ["dmy", "mdy"]
    if fits := dates.parse_uniform(cells, orders):
        return _choose(cells, fits, preferred, _two_dates)
    distinct = cells.drop_nulls().unique(maintain_order=True)
    parts = dates.date_parts(distinct)
    fits = (
        {preferred: dates.assemble(parts, preferred)} if preferred and fixed else _date_fits(parts, preferred)
    )
    chosen, moments = _choose(distinct, fits, preferred, _two_dates)
    return chosen, cells.replace_strict(distinct, moments, default=None, return_dtype=dates.MOMENT)


def _date_fits(parts: pl.DataFrame, preferred: str | None) -> dict[str, pl.Series]:
    orders = dict.fromkeys([*dates.possible_orders(parts), preferred or "dmy"])
    return {order: dates.assemble(parts, order) for order in orders}


def _choose(
    cells: pl.Series, fits: Mapping[str, pl.Series], preferred: str | None, cure: Callable[[list[str]], str]
) -> tuple[str | None, pl.Series]:
    """The spelling under which most cells can be read, and their values. None if it makes no difference."""
    fewest = min(fit.null_count() for fit in fits.values())
    best = [spelling for spelling, fit in fits.items() if fit.null_count() == fewest]
    if preferred in best:
        return preferred, fits[preferred]
    for other in best[1:]:
        if len(rows := (fits[best[0]] != fits[other]).arg_true()):
            raise DecibanError(
                f"The column {cells.name!r} has {shown(cells[rows[0]])}, which can be read in two ways, "
                f"and no cell says which. {cure(best)}"
            )
    agree = all(fits[best[0]].equals(fit) for fit in fits.values())
    return None if agree else best[0], fits[best[0]]


def _two_numbers(marks: list[str]) -> str:
    return "Say which mark starts the decimals: --decimal point or --decimal comma."


def _two_dates(orders: list[str]) -> str:
    return (
        f"Say whether day or month comes first: {' or '.join(f'--date-order {order}' for order in orders)}."
    )

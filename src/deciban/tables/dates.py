"""Dates and times as people write them. A time with a zone becomes UTC; a time alone is on 1970-01-01."""

import re
from collections.abc import Sequence

import polars as pl

MOMENT = pl.Datetime("us")

# English, German, French, Spanish, Italian, Portuguese and Dutch, in full and as they are cut short.
_MONTH_NAMES = (
    "january januar jänner janvier janv enero ene gennaio gen janeiro januari jan",
    "february februar février févr febrero febbraio fevereiro fev februari feb",
    "march märz mär mrz mars marzo março maart mrt mar",
    "april avril avr abril abr aprile apr",
    "may mai mayo maggio mag maio mei",
    "june juni juin junio giugno giu junho jun",
    "july juli juillet juil julio luglio lug julho jul",
    "august août agosto ago augustus aug",
    "september septembre septiembre settembre set setembro sept sep",
    "october oktober okt octobre octubre ottobre ott outubro out oct",
    "november novembre noviembre novembro nov",
    "december dezember dez décembre déc diciembre dicembre dic dezembro dec",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ZONE_HOURS = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE_HOURS |= {"cet": 1, "cest": 2, "bst": 1, "eet": 2, "eest": 3, "jst": 9, "z": 0, "utc": 0, "gmt": 0}
_CENTURY_PIVOT = 69

_WORD = "[a-zäéûç]{3,10}"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<a>[0-9]{{1,4}}|{_WORD})(?:st|nd|rd|th)?(?P<mark>[-/.年]|\.?,? +(?:of |de )?)"
    rf"(?P<b>[0-9]{{1,4}}|{_WORD})(?:st|nd|rd|th)?"
    r"(?:(?:[-/.月]|\.?,? +(?:de )?)(?P<c>[0-9]{1,4})[日.]?)?"
)
_TIME = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)? ?(?P<zone>z|[a-z]{2,3}[tc])? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[0-9]{1,2}):?(?P<zone_minute>[0-9]{2})?)?"
)
_PATTERN = rf"^(?:{_DATE}(?:t|,? +(?:at )?|$))?(?:{_TIME})?$"
_UNIFORM = re.compile(
    r"(?:\d{4}(?P<iso>[-/.])\d\d?(?P=iso)\d\d?|\d{8}|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d{4})"
    r"(?:(?P<gap>[ T])(?P<minute>\d\d?:\d\d)(?P<second>:\d\d(?P<fraction>\.\d+)?)?(?P<utc>Z)?)?"
)
_CLOCK_PARTS = {"minute": "%H:%M", "second": ":%S", "fraction": "%.f", "utc": "Z"}
_FIELDS = {"dmy": ("%d", "%m", "%Y"), "mdy": ("%m", "%d", "%Y")}
_YEAR_1000 = -30_610_224_000_000_000  # in microseconds; Polars takes 24 for the year 24
_TRIAL = 50
_STOPPED = r"^[^0-9]*[0-9]{1,2}\."
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}(?: .*)?")


def could_be_date(cell: str) -> bool:
    return re.match(_PATTERN, cell.lower()) is not None


def order_clue(cells: Sequence[str]) -> set[str]:
    """The orders of day and month that a few cells of a column of dates plainly use."""
    pairs = [(int(found[1]), int(found[2])) for cell in cells if (found := _DAY_AND_MONTH.fullmatch(cell))]
    day_first = {"dmy" for first, second in pairs if second <= 12 < first <= 31}
    return day_first | {"mdy" for first, second in pairs if first <= 12 < second <= 31}


def parse_uniform(cells: pl.Series, orders: Sequence[str]) -> dict[str, pl.Series] | None:
    """The quick way for a column in one all-number form throughout; None for any other.

    It gives the moments under each order, or nothing but nulls where the order does not fit.
    """
    found = _UNIFORM.fullmatch(str(cells.first(ignore_nulls=True)))
    if found is None:
        return None
    clock = "".join(form for part, form in _CLOCK_PARTS.items() if found[part])
    clock = (found["gap"] or "") + clock
    # Polars reads a stated number of digits six times as fast.
    if (digits := len(found["fraction"] or "") - 1) in (
        3,
        6,
        9,
    ) and cells.str.len_bytes().drop_nulls().n_unique() == 1:
        clock = clock.replace("%.f", f".%{digits}f")
    if found["mark"]:
        forms = {order: found["mark"].join(_FIELDS[order]) + clock for order in orders if order in _FIELDS}
    else:
        forms = dict.fromkeys(orders, (found["iso"] or "").join(["%Y", "%m", "%d"]) + clock)
    # A form that fails is slow, so day and month are tried on a few cells first.
    read = {
        form: _parse_all(cells, form)
        for form in set(forms.values())
        if not found["mark"] or _parse_all(cells.head(_TRIAL), form) is not None
    }
    if all(moments is None for moments in read.values()):
        return None
    nothing = pl.Series(dtype=MOMENT).extend_constant(None, len(cells))
    return {
        order: nothing if (moments := read.get(form)) is None else moments for order, form in forms.items()
    }


def _parse_all(cells: pl.Series, form: str) -> pl.Series | None:
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    complete = moments.null_count() == cells.null_count() and (moments.cast(pl.Int64) >= _YEAR_1000).all()
    return moments if complete else None


def date_parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's three date fields `a`, `b` and `c` as written, and its time of day."""
    return cells.str.to_lowercase().str.extract_groups(_PATTERN).struct.unnest()


def possible_orders(parts: pl.DataFrame) -> tuple[str, ...]:
    """The orders in which people write all-number dates that look like these."""
    short = parts.filter(pl.col("a", "b").str.contains("^[0-9]{1,2}$").pipe(pl.all_horizontal))
    if (short["mark"] == "-").any() and (short["c"].str.len_bytes() == 2).all():
        return "dmy", "mdy", "ymd"
    return "dmy", "mdy"


def customary_order(cells: pl.Series) -> str | None:
    """Dates written with full stops, as 31.12.2024, have the day first wherever that is the custom."""
    first = re.match(_STOPPED, str(cells.first(ignore_nulls=True)))
    return "dmy" if first and cells.str.contains(_STOPPED).all() else None


def assemble(parts: pl.DataFrame, order: str) -> pl.Series:
    """The moments, with null for what is none. `order` decides the cells that do not show their own."""
    a, b, c = (pl.col(name) for name in "abc")
    year_first = a.str.contains("^[0-9]{4}$")
    named_first, named_second = (field.str.contains("^[^0-9]") for field in (a, b))
    own_order = (
        pl.when(year_first).then(pl.lit("ymd"))
        .when(named_first).then(pl.lit("mdy"))
        .when(named_second).then(pl.lit("dmy"))
        .when((c.str.len_bytes() == 4) & pl.lit(order == "ymd")).then(None)
        .otherwise(pl.lit(order))
    )  # fmt: skip
    fields = parts.lazy().with_columns(order=own_order, year_first=year_first)
    ymd, mdy, month_only = pl.col("order") == "ymd", pl.col("order") == "mdy", c.is_null()
    fields = fields.with_columns(
        year=pl.when(ymd).then(a).when(month_only).then(b).otherwise(c),
        month=pl.when(mdy | (month_only & ~ymd)).then(a).otherwise(b),
        day=pl.when(month_only).then(pl.lit("1")).when(ymd).then(c).when(mdy).then(b).otherwise(a),
    )
    moment = pl.when(a.is_null()).then(pl.when(pl.col("hour").is_not_null()).then(0)).otherwise(_day_start())
    return fields.select((moment + _time_of_day()).cast(MOMENT)).collect(engine="in-memory").to_series()


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _day_start() -> pl.Expr:
    """Microseconds from 1970 to the start of the day."""
    year, written = _whole("year"), pl.col("year").str.len_bytes()
    # Version numbers and scores are no dates: 1.2.10, 3-1-10, 2024.5, 10-12.
    padded = (pl.col("a").str.len_bytes() >= 2) & (pl.col("b").str.len_bytes() >= 2)
    named = _whole("month").is_null()
    spaced = pl.col("mark").str.starts_with(" ") | pl.col("mark").str.starts_with(",")
    month_in_digits = padded & pl.col("mark").is_in(["-", "/"]) & year.is_between(1900, 2099)
    plausible = (
        pl.when(pl.col("c").is_null())
        .then((written == 4) & (named | month_in_digits))
        .when(written == 4).then((year >= 1000) & (named | ~spaced))
        .otherwise((written == 2) & (named | (padded & ~spaced) | (pl.col("mark") == "/")))
    )  # fmt: skip
    year = (
        pl.when(written == 4).then(year).when(year < _CENTURY_PIVOT).then(year + 2000).otherwise(year + 1900)
    )
    month = _whole("month").fill_null(
        pl.col("month").replace_strict(_MONTHS, default=None, return_dtype=pl.Int64)
    )
    in_range = month.is_between(1, 12) & _whole("day").is_between(1, 31)
    digits = (year * 10_000 + month * 100 + _whole("day")).cast(pl.String)
    day = digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False).cast(pl.Int64)
    return pl.when(plausible & in_range & pl.col("order").is_not_null()).then(day)


def _time_of_day() -> pl.Expr:
    """Microseconds from the start of the day, in UTC."""
    hour, minute, second = (_whole(name).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half")
    valid = (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (minute < 60) & (second <= 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    zone = pl.col("zone").fill_null("z").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64)
    offset = _whole("zone_hour").fill_null(0) * 60 + _whole("zone_minute").fill_null(0)
    ahead = zone * 60 + pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return pl.when(valid).then(((hour * 60 + minute - ahead) * 60 + second) * 1_000_000 + micros)

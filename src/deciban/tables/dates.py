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
_ISO_FORMATS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ": "%Y-%m-%dT%H:%M:%SZ",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{8}": "%Y%m%d",
}
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}(?: .*)?")


def could_be_date(cell: str) -> bool:
    return re.match(_PATTERN, cell.lower()) is not None


def order_clue(cells: Sequence[str]) -> set[str]:
    """The orders of day and month that a few cells of a column of dates plainly use."""
    pairs = [(int(found[1]), int(found[2])) for cell in cells if (found := _DAY_AND_MONTH.fullmatch(cell))]
    day_first = {"dmy" for first, second in pairs if second <= 12 < first <= 31}
    return day_first | {"mdy" for first, second in pairs if first <= 12 < second <= 31}


def parse_iso(cells: pl.Series) -> pl.Series | None:
    """The quick way for a column that is in one ISO 8601 form throughout; None for any other."""
    first = cells.first(ignore_nulls=True)
    for shape, form in _ISO_FORMATS.items():
        if isinstance(first, str) and re.fullmatch(shape, first):
            moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
            if moments.null_count() == cells.null_count() and (moments.dt.year() >= 1000).all():
                return moments
    return None


def date_parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's three date fields `a`, `b` and `c` as written, and its time of day."""
    return cells.str.to_lowercase().str.extract_groups(_PATTERN).struct.unnest()


def possible_orders(parts: pl.DataFrame) -> tuple[str, ...]:
    """The orders in which people write all-number dates that look like these."""
    short = parts.filter(pl.col("a", "b").str.contains("^[0-9]{1,2}$").pipe(pl.all_horizontal))
    if (short["mark"] == "-").any() and (short["c"].str.len_bytes() == 2).all():
        return "dmy", "mdy", "ymd"
    return "dmy", "mdy"


def is_dotted(parts: pl.DataFrame) -> bool:
    """Whether the dates are written 31.12.2024, which is day first wherever it is the custom."""
    return bool(parts["mark"].str.starts_with(".").all())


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

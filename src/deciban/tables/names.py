"""Names of columns, and how to word things in messages."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence

from deciban.errors import DecibanError, listing, unknown_name

#: Where a column's cells stand: a file's name, or a function that names the row at an index.
Where = str | Callable[[int], str]

#: What is stripped from the ends of a value: every Unicode space, and the invisible ones that get pasted.
SPACES = (
    " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\u200b\ufeff"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)
#: Small letters that do not come back from their capitals.
CASE_FOLDS = {"ß": "ss", "ς": "σ", "i\u0307": "i"}
#: What stands for "no value" among numbers, dates and booleans. In a column of strings it is a value.
MISSING_MARKS = frozenset([
    "", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "none", "nil", "missing", "unknown",
    "?", "-", "--", "---", "–", "—", ".", "\\n", "<na>", "(null)", "(blank)", "#n/a", "#na", "#nv",
    "#value!", "#div/0!", "#ref!", "#num!", "#null!", "#name?", "0000-00-00", "0000-00-00 00:00:00",
])  # fmt: skip
_SHOWN_LENGTH = 60


def fold_one(text: str) -> str:
    """The key shared by spellings that differ only in case, outer spaces or Unicode composition.

    >>> fold_one(" Straße ") == fold_one("STRASSE")
    True
    """
    key = unicodedata.normalize("NFC", text.strip(SPACES).lower())
    for letter, folded in CASE_FOLDS.items():
        key = key.replace(letter, folded)
    return key


def _name_key(name: str) -> str:
    return " ".join(fold_one(name).split())


def match_columns(wanted: Iterable[str], available: Iterable[str], where: str = "") -> dict[str, str]:
    """Find each wanted column: exactly, or else ignoring case and stray spaces.

    `where` is the name of the table, for messages.

    >>> match_columns(["team"], ["Text", " Team "], "tickets.csv")
    {'team': ' Team '}
    """
    names, columns = list(wanted), dict.fromkeys(available)
    if all(name in columns for name in names):
        return {name: name for name in names}
    place = where if not where or where.startswith("in ") else f"in {where}"
    exact = set(names)
    alike: dict[str, list[str]] = {}
    for column in columns:
        if column not in exact:
            alike.setdefault(_name_key(column), []).append(column)
    found = {}
    for name in dict.fromkeys(names):
        matches = [name] if name in columns else alike.pop(_name_key(name), [])
        if not matches:
            raise unknown_name("column", name, columns, place)
        if len(matches) > 1:
            raise DecibanError(
                f"The column {name!r} could be any of {listing(matches)} {place}".rstrip()
                + ". Spell it exactly, or rename one of them."
            )
        found[name] = matches[0]
    return found


def unused_names(names: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, with a number added to each that is taken or repeated.

    >>> unused_names(["a", "b", "a"], taken=["b"])
    ['a', 'b_2', 'a_2']
    """
    used, reserved = set(taken), set(names)
    last_number: dict[str, int] = {}
    result = []
    for name in names:
        free = name
        while free in used or (free != name and free in reserved):
            last_number[name] = last_number.get(name, 1) + 1
            free = f"{name}_{last_number[name]}"
        used.add(free)
        result.append(free)
    return result


def row_name(where: Where, index: int) -> str:
    return where(index) if callable(where) else f"row {index + 1:,}{' of ' if where else ''}{where}"


def shown(value: object) -> str:
    """A cell quoted for a message, cut short."""
    text = str(value)
    return repr(text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}…")


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_no_pattern(columns: Iterable[str], where: str = "") -> None:
    """Polars fails on every use of a column that is named like a regular expression."""
    for name in columns:
        if name.startswith("^") and name.endswith("$"):
            raise DecibanError(
                f"The column {name!r}{where} starts with ^ and ends with $, which marks a pattern of names. "
                "Rename it."
            )

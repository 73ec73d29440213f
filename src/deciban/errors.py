"""The one error that users can cause, and help in wording it."""

from collections.abc import Iterable
from importlib.util import find_spec

_NAMES_LISTED = 8

INTERRUPTED = 130  # the exit status after Ctrl-C


class DecibanError(ValueError):
    """Bad input. The message names the value, where it stands, and the cure."""


def listing(names: Iterable[object]) -> str:
    """Quote names for a message, cutting a long list short.

    >>> listing(["spam", "ham"])
    "'spam', 'ham'"
    """
    quoted = [repr(name) for name in names]
    shown = ", ".join(quoted[:_NAMES_LISTED])
    return shown if len(quoted) <= _NAMES_LISTED else f"{shown} and {len(quoted) - _NAMES_LISTED:,} more"


def unknown_name(what: str, name: object, known: Iterable[object], where: str = "") -> DecibanError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion.

    >>> print(unknown_name("column", "taem", ["text", "team"], "in tickets.csv"))
    There is no column 'taem' in tickets.csv. Did you mean 'team'?
    """
    from difflib import get_close_matches

    by_spelling = {str(option).casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), by_spelling, n=1)
    if nearest:
        cure = f"Did you mean {by_spelling[nearest[0]]!r}?"
    else:
        cure = f"Choose from {listing(by_spelling.values())}." if by_spelling else "There are none."
    return DecibanError(f"There is no {what} {name!r}{' ' if where else ''}{where}. {cure}")


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install if a module of an optional extra is missing."""
    for module in modules:
        if find_spec(module) is None:
            raise DecibanError(f'This needs {module}. In deciban\'s folder, run: pip install ".[{extra}]"')

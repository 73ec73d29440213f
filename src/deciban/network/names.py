"""Finding variables and states by the names that people type."""

from collections.abc import Sequence

from deciban.errors import unknown_name
from deciban.tables.names import fold_one

_TRUTH = {"true": "yes", "false": "no"}  # what Python and spreadsheets make of yes and no


def find(name: object, known: Sequence[str], what: str, where: str = "") -> int:
    """A name's place: as it is spelt, or else the only one that differs in case or outer spaces.

    >>> find("low ", ["HIGH", "LOW"], "state"), find(True, ["no", "yes"], "state"), find(2.0, "12", "state")
    (1, 1, 1)
    """
    text = str(name)
    if text in known:
        return known.index(text)
    key, folded = fold_one(text), [fold_one(option) for option in known]
    for spelling in (key, _TRUTH.get(key, key), key.removesuffix(".0")):
        if folded.count(spelling) == 1:
            return folded.index(spelling)
    raise unknown_name(what, name, known, where)

"""Labels and sample weights, checked once at the edge."""

import math
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Floats
from deciban.classify.hashing import distinct
from deciban.classify.rows import Label
from deciban.errors import DecibanError, listing


def _distinct_labels(labels: Any) -> tuple[list[Any], Codes]:
    if not isinstance(labels, list | tuple | np.ndarray) and "polars" in sys.modules and _is_column(labels):
        from deciban.tables import as_series

        series = as_series(labels)
        codes, firsts = distinct(series.hash().to_numpy())
        return series.gather(firsts).to_list(), codes
    if not isinstance(labels, list | tuple):
        labels = _flat(np.asarray(labels if hasattr(labels, "__array__") else list(labels), _dtype(labels)))
        if labels.dtype.kind in "biuf":
            wide = labels.astype(np.float64 if labels.dtype.kind == "f" else np.int64) + 0
            codes, firsts = distinct(wide.view(np.uint64))
            return labels[firsts].tolist(), codes
        labels = labels.tolist()
    elif labels and isinstance(labels[0], list | tuple | np.ndarray):
        return _distinct_labels(np.array(labels, dtype=object))
    if len(types := set(map(type, labels))) > 1 and bool in types:  # True would pass for 1
        raise _mixed({type(label): label for label in labels}.values())
    places = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    return list(places), np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))


def _is_column(labels: Any) -> bool:
    """A series of a data-frame library, whose cells need not become Python objects."""
    typed = str(getattr(labels, "dtype", "")).lower() != "object"
    return hasattr(labels, "__arrow_c_stream__") and not hasattr(labels, "columns") and typed


def _dtype(labels: Any) -> Any:
    return None if hasattr(labels, "__array__") else object


def _flat(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.ndim == 2 and labels.shape[1] == 1:
        kind = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)
        warnings.warn("A column-vector y was passed when a 1d array was expected.", kind, stacklevel=2)
        return labels[:, 0]
    if labels.ndim != 1:
        raise DecibanError(f"The labels have the shape {labels.shape}. Give one label for each row.")
    return labels


def _mixed(labels: Any) -> DecibanError:
    return DecibanError(
        f"Unknown label type: {listing(labels)}. Give strings only, integers only, or booleans only."
    )


def read_labels(labels: Any) -> tuple[tuple[Label, ...], Codes]:
    """The classes in order, and each row's place among them.

    >>> read_labels([7, 3, 7])
    ((3, 7), array([1, 0, 1], dtype=int32))
    """
    if labels is None or isinstance(labels, str | bytes | int | float):
        raise DecibanError(
            f"Learning requires y to be passed, but the target y is {labels!r}. Give one label for each row."
        )
    try:
        found, codes = _distinct_labels(labels)
    except TypeError as error:
        raise _mixed([type(labels).__name__]) from error
    found = [label.item() if isinstance(label, np.generic) else label for label in found]
    for code, label in enumerate(found):
        if (
            label is None
            or type(label).__name__ == "NAType"
            or (isinstance(label, float) and not math.isfinite(label))
        ):
            row = int(np.argmax(codes == code)) + 1
            raise DecibanError(f"Row {row:,} has no label: it is {label}. Label the row, or leave it out.")
        if isinstance(label, complex):
            raise DecibanError(f"Complex data not supported: the label {label}. Labels must name classes.")
        if isinstance(label, float) and label % 1:
            raise DecibanError(f"Unknown label type: continuous, such as {label}. Labels must name classes.")
    kinds = {
        next((k for k in (bool, str, int | float) if isinstance(label, k)), None): label for label in found
    }
    if len(kinds) > 1 or None in kinds:
        raise _mixed(kinds.values())
    order = sorted(range(len(found)), key=found.__getitem__)
    return tuple(found[at] for at in order), np.argsort(order).astype(np.int32).take(codes)


def read_weights(weights: Any, count: int) -> Floats:
    if weights is None:
        return np.ones(count)
    try:
        values = np.array(np.asarray(weights), np.float64)
    except (TypeError, ValueError):
        raise DecibanError("The sample weights must be numbers, one for each row.") from None
    if values.shape not in ((), (count,)):
        raise DecibanError(f"The sample weights have the shape {values.shape}, but there are {count:,} rows.")
    return checked_weights(
        np.full(count, values) if values.ndim == 0 else values, lambda row: f"row {row + 1:,}"
    )


_HEAVIEST = 1e15


def checked_weights(weights: Floats, name_row: Any) -> Floats:
    if (bad := ~((weights >= 0) & (weights <= _HEAVIEST))).any():
        row = int(bad.argmax())
        raise DecibanError(
            f"The weight in {name_row(row)} is {weights[row]:g}. Give a number from 0 to 1e15."
        )
    return weights


def label_array(classes: Sequence[Label]) -> NDArray[Any]:
    """Strings stay Python's own, so that nothing is padded or cut."""
    plain = all(not isinstance(label, str) and abs(label) < 2**63 for label in classes)
    return np.array(classes, None if plain else object)


def label_text(label: Label) -> str:
    """A label as a file would spell it."""
    return (
        label
        if isinstance(label, str)
        else str(label).lower()
        if isinstance(label, bool)
        else str(int(label))
    )

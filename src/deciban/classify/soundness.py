"""Checks on what a model file or a mail store holds, since kernels trust what they are given."""

from typing import Any

import numpy as np

from deciban.classify.counts import Counts
from deciban.classify.layout import Layout
from deciban.classify.weights import Terms, Weights

LARGEST_COUNT = 1e100
_LARGEST_WEIGHT = 1e12  # far past any that is fitted, and its square fits in 32 bits
#: What reading JSON of the wrong shape may raise.
MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError, RecursionError)


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} make no sense")


def in_order(counts: Counts) -> bool:
    """Whether the counts are sorted by key and then by class, with none repeated."""
    keys, classes = counts.keys, counts.classes
    return bool(((keys[1:] > keys[:-1]) | ((keys[1:] == keys[:-1]) & (classes[1:] > classes[:-1]))).all())


def read_weights(data: dict[str, Any], layout: Layout, classes: int) -> Weights:
    terms, bias, lengths = (np.array(data[name], np.float64) for name in ("terms", "bias", "lengths"))
    weights = Weights(terms, bias, float(data["gamma"]), lengths, float(data["unit"]), float(data["support"]))
    expected = Terms.of(layout)
    shapes = (terms.shape, bias.shape, lengths.shape) == (
        (expected.size,),
        (classes,),
        (sum(expected.bag_families),),
    )
    require(shapes and (np.abs(np.concatenate([terms, bias, lengths])) < _LARGEST_WEIGHT).all(), "weights")
    require((lengths > 0.5).all() and 0 <= weights.gamma <= 1, "weights")
    require(0 < weights.unit < LARGEST_COUNT and 0 <= weights.support < LARGEST_COUNT, "weights")
    return weights

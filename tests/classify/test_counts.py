from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from deciban.classify import counts as module
from deciban.classify.arrays import offsets
from deciban.classify.bags import Bag
from deciban.classify.counts import add, count_bag, subtract, without_rarest
from deciban.classify.hashing import chained

# Keys that crowd one bucket, and keys at both ends.
keys = st.sampled_from([0, 1, 4, 256, 512, 2**40, 2**63, 2**63 + 4, 2**64 - 1])
rows = st.lists(
    st.tuples(st.integers(0, 3), st.dictionaries(keys, st.integers(1, 3)), st.integers(1, 2)), max_size=8
)


def counted(some):
    some = sorted(some, key=lambda row: row[0])
    bag = Bag(
        np.array([key for _, held, _ in some for key in held], np.uint64),
        np.array([amount for _, held, _ in some for amount in held.values()], float),
        offsets(np.array([len(held) for _, held, _ in some], np.int64)),
    )
    return count_bag(
        bag, np.array([row[0] for row in some], np.int32), np.array([row[2] for row in some], float)
    )


def slow(some):
    return sum((Counter({(k, label): n * w for k, n in held.items()}) for label, held, w in some), Counter())


def listed(counts):
    return [
        ((key, label), value) for key, label, value in zip(*(a.tolist() for a in counts.arrays), strict=True)
    ]


@given(rows, rows, rows)
def test_counting_and_adding(first, second, third):
    assert listed(add([counted(first), counted(second), counted(third)])) == sorted(
        slow(first + second + third).items()
    )


@given(rows, rows)
def test_subtracting(first, second):
    assert subtract(counted(first + second), counted(second)) == counted(first)
    assert (subtract(counted(first), counted(second)) is None) == (not slow(second) <= slow(first))


@given(rows, st.lists(keys, min_size=1))
def test_looking_up(some, wanted):
    counts, expected, asked = counted(some), slow(some), np.array(wanted, np.uint64)
    table = [[expected[key, label] for label in range(4)] for key in wanted]
    assert counts.dense(asked, 4).tolist() == table
    assert counts.pick(asked, np.tile(np.arange(4), (len(wanted), 1))).tolist() == table
    assert counts.feature_totals(asked).tolist() == list(map(sum, table))


def zipf_counts(seed):
    features = chained(np.random.default_rng(seed).zipf(1.2, 20_000).astype(np.uint64))
    bag = Bag(features, np.empty(0), np.arange(len(features) + 1))
    return count_bag(bag, np.repeat(np.arange(4, dtype=np.int32), 5000), np.ones(len(features)))


def test_merging_in_ranges_changes_nothing(monkeypatch):
    first, second = zipf_counts(1), zipf_counts(2)
    whole = add([first, second])
    monkeypatch.setattr(module, "_MERGED_AT_ONCE", 100)
    assert add([first, second]) == whole
    assert subtract(whole, first) == second


def test_pruning_drops_the_rarest():
    counts = zipf_counts(3)
    kept = without_rarest(counts, 2000)
    dropped = np.setdiff1d(counts.keys, kept.keys)
    assert 1900 < len(kept) <= 2010
    assert counts.feature_totals(dropped).max() <= kept.feature_totals(kept.keys).min()

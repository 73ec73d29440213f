"""Seeded, generated rows."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

WORDS = ["cheap", "meds", "Meeting", "notes", "now", "退款", "я", "refund", "refunds", "!", "👍", "x"]
short_texts = st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join)
labelled_texts = st.lists(st.tuples(short_texts, st.sampled_from("abc")), min_size=4, max_size=14).filter(
    lambda rows: len({label for _, label in rows}) > 1 and any(text for text, _ in rows)
)


def columns(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def topics(count, seed=0, classes=3, words=12, signal=0.2):
    """Texts in which some of the words belong to the row's class."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    ranks = rng.zipf(1.3, (count, words)) % 500
    ranks += (rng.random(ranks.shape) < signal) * (1000 + 7 * labels[:, np.newaxis])
    return [" ".join(f"w{rank}" for rank in row) for row in ranks], [f"c{label}" for label in labels]


def tickets(count, seed=0):
    """A table with every role, gaps and an identifier."""
    rng = np.random.default_rng(seed)
    texts, labels = topics(count, seed, signal=0.08)
    team = np.array([int(label[1]) for label in labels])
    days = rng.integers(50, size=count) * 7 + np.where(
        rng.random(count) < 0.4, team, rng.integers(7, size=count)
    )
    frame = pl.DataFrame(
        {
            "id": np.arange(count) + seed * 100_000,
            "subject": texts,
            "channel": np.array(["mail", "phone", "chat"])[(team + (rng.random(count) < 0.5)) % 3],
            "amount": np.where(rng.random(count) < 0.1, np.nan, (rng.normal(team, 2) * 100).round(2)),
            "urgent": rng.random(count) < 0.2 + 0.2 * team,
            "created": np.datetime64("2025-01-06") + days,
        }
    )
    return frame.fill_nan(None), labels


def same_counts(first, second):
    one, two = first.model_.tally, second.model_.tally
    return (
        (one.classes, one.counts) == (two.classes, two.counts)
        and np.array_equal(one.class_rows, two.class_rows)
        and np.allclose(one.moments, two.moments, rtol=1e-9)
    )


def log_loss(model, rows, labels):
    places = np.searchsorted(model.classes_, labels)
    return -np.log(model.predict_proba(rows)[np.arange(len(labels)), places]).mean()

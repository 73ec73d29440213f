"""Accuracy and calibration on public data sets."""

import numpy as np
import polars as pl
import pytest

import deciban as db

# The least accuracy in percent to one decimal, and the most log-loss.
TEXT = {
    "sms_spam": (98.8, 0.042),
    "newsgroups20": (86.3, 0.52),
    "sentence_polarity": (78.3, 0.455),
    "chinese_hotel_reviews": (87.5, 0.30),
    "banking77": (90.3, 0.34),
}
TABLES = {
    "adult": (87.2, 0.285),
    "mushroom": (99.9, 0.005),
    "house_votes_84": (93.0, 0.15),
    "credit_german": (72.5, 0.555),
    "credit_approval": (85.5, 0.35),
    "breast_cancer_wisconsin": (95.7, 0.10),
    "titanic": (81, 0.41),
    "hypothyroid": (98.9, 0.035),
    "letter": (90, 0.30),
}


def parts(data, name):
    rows = pl.read_parquet(data / ("text" if name in TEXT else "tables") / f"{name}.parquet")
    return [
        (part.drop("label", "split"), part["label"])
        for part in (rows.filter(split=s) for s in ("train", "test"))
    ]


def measure(model, rows, labels):
    """Accuracy in percent, log-loss and expected calibration error. A class never learnt has no log-loss."""
    chances, own = model.predict_proba(rows), labels.to_numpy()[:, np.newaxis] == model.classes_
    right, confidence = own[np.arange(len(own)), chances.argmax(axis=1)], chances.max(axis=1)
    gaps = np.bincount(np.minimum((confidence * 15).astype(int), 14), confidence - right)
    return 100 * right.mean(), -np.log(chances[own]).mean(), np.abs(gaps).sum() / len(right)


@pytest.mark.parametrize("name", TEXT | TABLES)
def test_accuracy_and_log_loss(data, name):
    train, test = parts(data, name)
    accuracy, log_loss, calibration_error = measure(db.Classifier().fit(*train), *test)
    least, most = (TEXT | TABLES)[name]
    assert round(accuracy, 1) >= least
    assert log_loss <= most
    assert name in TABLES or calibration_error <= 0.04


@pytest.mark.parametrize("name", ["sms_spam", "sentence_polarity", "chinese_hotel_reviews", "banking77"])
def test_increments_and_repeats_cost_little(data, name):
    (rows, labels), test = parts(data, name)
    accuracy = measure(db.Classifier().fit(rows, labels), *test)[0]
    model, rng = db.Classifier(), np.random.default_rng(0)
    for part in np.array_split(rng.permutation(len(labels)), 10):
        model.partial_fit(rows[part], labels[part])
    assert measure(model, *test)[0] >= accuracy - 1
    for copies in (2, rng.integers(1, 4, len(labels))):
        assert measure(db.Classifier().fit(rows, labels, copies), *test)[0] >= accuracy - (
            0.5 if np.ndim(copies) == 0 else 1
        )

"""Tables, from a pandas data frame to probabilities. Parts: textbook, default, wide, classes, small."""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

import deciban as db
from benchmarks.timing import best_time, data_folder, report


@cache
def like_adult(count=1_000_000):
    """Adult's rows drawn at random, and made distinct by noise on one column."""
    rng = np.random.default_rng(0)
    rows = pd.read_parquet(data_folder() / "tables" / "adult.parquet").drop(columns="split")
    rows = rows.iloc[rng.integers(len(rows), size=count)].reset_index(drop=True)
    rows["fnlwgt"] += rng.integers(1000, size=count)
    return rows, rows.pop("label")


def generated(count, columns, classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=count)
    signal = rng.normal(size=(classes, columns)) * (classes / columns) ** 0.25
    return pd.DataFrame(rng.normal(size=(count, columns)) + signal[labels]).add_prefix("c"), labels


def binned_naive_bayes():
    numbers, others = (make_column_selector(**{f"dtype_{side}": "number"}) for side in ("include", "exclude"))
    coding = make_column_transformer(
        (OrdinalEncoder(encoded_missing_value=99), others), (KBinsDiscretizer(16, encode="ordinal"), numbers)
    )
    return make_pipeline(coding, CategoricalNB())


def compare(job, ours, peer, theirs, rows, labels, their_rows=None):
    their_rows = rows if their_rows is None else their_rows
    ours.fit(rows[:3000], labels[:3000]).predict_proba(rows[:9])
    fits = best_time(lambda: ours.fit(rows, labels)), best_time(lambda: theirs.fit(their_rows, labels))
    report(f"{job}, fit", fits[0], peer, fits[1])
    answers = best_time(lambda: ours.predict_proba(rows)), best_time(lambda: theirs.predict_proba(their_rows))
    report(f"{job}, predict", answers[0], peer, answers[1])


def textbook():
    compare("textbook", db.Classifier("multinomial"), "CategoricalNB", binned_naive_bayes(), *like_adult())


def default():
    rows, labels = like_adult()
    # The peer needs categories; their making is not timed.
    coded = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    trees = HistGradientBoostingClassifier(random_state=0)
    compare("default", db.Classifier(), "HistGradientBoosting", trees, rows, labels, coded)


def wide():
    table, trees = generated(20_000, 1000, 2), HistGradientBoostingClassifier(random_state=0)
    compare(
        "1,000 columns, textbook", db.Classifier("multinomial"), "CategoricalNB", binned_naive_bayes(), *table
    )
    compare("1,000 columns, default", db.Classifier(), "HistGradientBoosting", trees, *table)


def classes():
    table = generated(50_000, 14, 1000)
    for name, kind in (("textbook", "multinomial"), ("default", "default")):
        compare(f"1,000 classes, {name}", db.Classifier(kind), "CategoricalNB", binned_naive_bayes(), *table)


def small():
    rows, labels = (part[:500] for part in like_adult(1000))
    coded = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    trees = HistGradientBoostingClassifier(random_state=0)
    for name, ours, peer, theirs, their_rows in (
        ("textbook", db.Classifier("multinomial"), "CategoricalNB", binned_naive_bayes(), rows),
        ("default", db.Classifier(), "HistGradientBoosting", trees, coded),
    ):
        compare(f"500 rows, {name}", ours, peer, theirs, rows, labels, their_rows)
        answers = partial(ours.predict_proba, rows[:1]), partial(theirs.predict_proba, their_rows[:1])
        report(f"One row, {name}", best_time(answers[0], 100), peer, best_time(answers[1], 100))


PARTS = {part.__name__: part for part in (textbook, default, wide, classes, small)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

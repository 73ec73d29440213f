"""Whether a threshold keeps its promise, what an estimated prior gains, and how fast evaluation is.

python -m benchmarks.policies [promise] [repeated] [priors] [speed]
"""

import sys

import numpy as np
import polars as pl

import deciban as db
from benchmarks.timing import best_time, data_folder, report

GOALS = (0.9, 0.95, 0.99)
DRIFTING = {"newsgroups20"}  # its test part is later in time


def read(folder, name):
    """The training part and the test part, each as rows and labels."""
    table = pl.read_parquet(next(folder.glob(f"*/{name}.parquet")))
    table = table.sample(fraction=1, shuffle=True, seed=0)
    parts = (table.filter(pl.col("split") == split) for split in ("train", "test"))
    return [(part.drop("label", "split"), part["label"]) for part in parts]


def halves(rows, labels):
    return (rows[::2], labels[::2]), (rows[1::2], labels[1::2])


def policy_on_test(train, test, goal, recalibrate=False):
    model = db.Classifier(min_accuracy=goal).fit(*train)
    if recalibrate:
        recent, test = halves(*test)
        model.calibrate(*recent)
    return db.evaluate(model, *test).policy


def promise():
    print("| Data |", " | ".join(f"{goal:.0%}: decided, right" for goal in GOALS), "|")
    for path in sorted([*data_folder().glob("text/*.parquet"), *data_folder().glob("tables/*.parquet")]):
        for recalibrate in (False, True)[: 1 + (path.stem in DRIFTING)]:
            found = [policy_on_test(*read(data_folder(), path.stem), goal, recalibrate) for goal in GOALS]
            cells = [f"{p.share_decided:.0%}, {p.accuracy:.1%}" if p.accuracy else "none" for p in found]
            name = path.stem + ", calibrated on half of the test part" * recalibrate
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def redrawn(folder, name, size, goal, runs):
    """The share of promises broken and of rows decided, over small training sets and large test sets."""
    rows, labels = (pl.concat(both) for both in zip(*read(folder, name), strict=True))
    found = []
    for seed in range(runs):
        order = np.random.default_rng(seed).permutation(len(labels))
        parts = ((rows[part], labels[part]) for part in (order[:size], order[size:][:20_000]))
        found.append(policy_on_test(*parts, goal))
    return np.mean([((outcome.accuracy or 1) < goal, outcome.share_decided) for outcome in found], axis=0)


def repeated(runs=60):
    print("| Data | Training rows | Goal | Promises broken | Mean share decided |")
    jobs = [
        ("adult", 300, 0.9),
        ("adult", 2000, 0.95),
        ("letter", 1000, 0.9),
        ("sentence_polarity", 1000, 0.8),
        ("chinese_hotel_reviews", 400, 0.9),
    ]
    for name, size, goal in jobs:
        broken, decided = redrawn(data_folder(), name, size, goal, runs)
        print(
            f"| {name} | {size:,} | {goal:.0%} | {broken * runs:.0f} of {runs} | {decided:.0%} |", flush=True
        )


def shifted(model, rows, labels, seed):
    """Accuracy and log-loss under the old, the estimated and the true prior, at random new base rates."""
    random = np.random.default_rng(seed)
    truths = np.searchsorted(model.classes_, labels.to_numpy())
    shares = random.dirichlet(np.ones(len(model.classes_)))
    chances = (shares / np.bincount(truths))[truths]
    drawn = random.choice(len(truths), 2000, p=chances / chances.sum())
    figures = []
    for prior in (None, "estimate", shares):
        answers = model.predict_proba(rows[drawn], prior)
        own = answers[np.arange(len(drawn)), truths[drawn]]
        figures.append((np.mean(answers.argmax(axis=1) == truths[drawn]), -np.log(own).mean()))
    return figures


def priors():
    print("| Data | Training prior | Estimated | True prior |")
    for name in ("adult", "letter", "sentence_polarity", "chinese_hotel_reviews", "banking77"):
        train, test = read(data_folder(), name)
        model = db.Classifier().fit(*train)
        means = np.mean([shifted(model, *test, seed) for seed in range(10)], axis=0)
        print(f"| {name} | {' | '.join(f'{a:.1%} / {loss:.3f}' for a, loss in means)} |", flush=True)


def speed():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.model_selection import cross_val_predict
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    random = np.random.default_rng(0)
    for count, classes in ((200_000, 10), (50_000, 1000)):
        labels = random.integers(classes, size=count)
        words = random.zipf(1.3, (count, 12)) % 50_000
        words[:, :3] = (words[:, :3] + 37 * labels[:, np.newaxis]) % 50_000
        texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
        peer = make_pipeline(CountVectorizer(), MultinomialNB())
        theirs = best_time(lambda: cross_val_predict(peer, texts, labels, method="predict_proba"), 1)  # noqa: B023
        for kind in ("multinomial", "default"):
            ours = best_time(lambda: db.evaluate(db.Classifier(kind), texts, labels), 2)  # noqa: B023
            job = f"Five folds of {count:,} texts in {classes:,} classes, {kind} kind"
            report(job, ours, "scikit-learn's cross_val_predict, MultinomialNB", theirs)


PARTS = {"promise": promise, "repeated": repeated, "priors": priors, "speed": speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

"""Text, from raw strings to probabilities. Parts: pipeline, svm, fasttext, process; and, if named, large."""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import deciban as db
from benchmarks.timing import DECIBAN, best_time, data_folder, process_time, report, seconds

PLAIN = "CountVectorizer + MultinomialNB"
TRAIN_SCRIPT = """
import sys, joblib, pandas
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
rows = pandas.read_csv(sys.argv[1])
joblib.dump(make_pipeline(CountVectorizer(), MultinomialNB()).fit(rows.text, rows.label), sys.argv[2])
"""
PREDICT_SCRIPT = """
import sys, joblib, pandas
model, rows = joblib.load(sys.argv[1]), pandas.read_csv(sys.argv[2])
chances = model.predict_proba(rows.text)
rows.assign(prediction=model.classes_[chances.argmax(1)], probability=chances.max(1)).to_csv(sys.argv[3])
"""


@cache
def parts(name):
    rows = pl.read_parquet(data_folder() / "text" / f"{name}.parquet")
    return [rows.filter(split=split).drop("split") for split in ("train", "test")]


def lists(name):
    train, test = parts(name)
    return train["text"].to_list(), train["label"].to_list(), test["text"].to_list()


def plain_pipeline():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    return make_pipeline(CountVectorizer(), MultinomialNB())


def whole_job(make, texts, labels, new):
    return best_time(lambda: make().fit(texts, labels).predict_proba(new))


def default_job():
    texts, labels, new = lists("newsgroups20")
    db.Classifier().fit(texts, labels).predict_proba(new)  # loads the kernels
    return whole_job(db.Classifier, texts, labels, new)


def pipeline():
    texts, labels, new = lists("newsgroups20")
    ours, theirs = db.Classifier("multinomial").fit(texts, labels), plain_pipeline()
    ours.predict_proba(new)
    fits = [best_time(lambda model=model: model.fit(texts, labels), repeats=9) for model in (ours, theirs)]
    report("multinomial, fit", fits[0], PLAIN, fits[1])

    def first_answers():
        """A model folds its counts into weights when it is first asked, and that is timed too."""
        ours.fit(texts, labels)
        return best_time(lambda: ours.predict_proba(new), repeats=1)

    predicts = min(first_answers() for _ in range(9)), best_time(lambda: theirs.predict_proba(new))
    report("multinomial, predict", predicts[0], PLAIN, predicts[1])
    report("default, fit + predict", default_job(), PLAIN, fits[1] + predicts[1])
    for name in ("newsgroups20", "sms_spam"):
        models = [model.fit(*lists(name)[:2]) for model in (db.Classifier(), plain_pipeline())]
        times = [best_time(lambda m=m: m.predict_proba(["Are we still on for lunch?"]), 500) for m in models]
        report(f"default, one short text ({name})", times[0], PLAIN, times[1])


def svm():
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    def make():
        calibrated = CalibratedClassifierCV(LinearSVC(), method="temperature", cv=3, ensemble=False)
        return make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2), calibrated)

    report("default, fit + predict", default_job(), "calibrated SVM", whole_job(make, *lists("newsgroups20")))


def fasttext():
    import fasttext

    texts, labels, new = lists("newsgroups20")

    def job():
        with tempfile.NamedTemporaryFile("w") as file:
            for row in np.random.default_rng(0).permutation(len(texts)):
                print(f"__label__{labels[row]}", *texts[row].lower().split(), file=file)
            file.flush()
            model = fasttext.train_supervised(
                file.name, epoch=25, wordNgrams=2, thread=os.cpu_count(), verbose=0
            )
        model.predict([" ".join(text.lower().split()) for text in new], k=-1)

    report("default, fit + predict", default_job(), "fastText", best_time(job))


def process():
    with tempfile.TemporaryDirectory() as scratch:
        train, new, ours, theirs, out = (
            Path(scratch, name) for name in ("a.csv", "b.csv", "m", "p", "c.csv")
        )
        for part, path in zip(parts("sms_spam"), (train, new), strict=True):
            part.write_csv(path)
        training, predicting = (
            (DECIBAN, "train", train, "-o", ours),
            (DECIBAN, "predict", ours, new, "-o", out),
        )
        peer, python = "a scikit-learn script", (sys.executable, "-c")
        report(
            "deciban train", process_time(*training), peer, process_time(*python, TRAIN_SCRIPT, train, theirs)
        )
        times = process_time(*predicting), process_time(*python, PREDICT_SCRIPT, theirs, new, out)
        report("deciban predict", times[0], peer, times[1])
        print(f"deciban --help: {seconds(process_time(DECIBAN, '--help', repeats=9))}")
        os.environ["NUMBA_CACHE_DIR"] = scratch
        for name, command in (("train", training), ("predict", predicting)):
            print(f"first {name}, compiling: {seconds(process_time(*command, repeats=1))}")
        del os.environ["NUMBA_CACHE_DIR"]


def write_corpus(path, size, classes=20, words_a_row=80):
    """Words of Zipf's law without an end, so that the vocabulary grows about as the text's 0.7th power."""
    rng, syllables = np.random.default_rng(0), pl.Series([c + v for c in "bdfghjklmnprstvz" for v in "aeio"])
    with path.open("wb") as file:
        while file.tell() < size:
            labels = rng.integers(classes, size=20_000)
            ranks = (8 * (1 - rng.random((len(labels), words_a_row))) ** (-1 / 0.4) % 64**5).astype(np.int64)
            ranks += (rng.random(ranks.shape) < 0.03) * (labels[:, np.newaxis] * 97 + 300)
            distinct, places = np.unique(ranks, return_inverse=True)
            words = pl.Series([""] * len(distinct))
            for digit in range(5):
                more = syllables.gather(distinct // 64**digit % 64)
                words = (words + more).zip_with(pl.Series(distinct >= 64**digit // 8), words)
            texts = words.gather(places.ravel()).reshape(ranks.shape).arr.join(" ")
            pl.DataFrame({"text": texts, "label": labels}).write_csv(file, include_header=not file.tell())


def large():
    with tempfile.TemporaryDirectory() as scratch:
        for size in (200e6, 2e9):
            write_corpus(path := Path(scratch, "rows.csv"), size)
            start = time.perf_counter()
            child = subprocess.Popen(
                [DECIBAN, "train", path, "-o", Path(scratch, "m")], stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            took = seconds(time.perf_counter() - start)
            print(
                f"train on {size / 1e6:,.0f} MB: {took}, {usage.ru_maxrss / 1e6:.2f} GB at most", flush=True
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["pipeline", "svm", "fasttext", "process"]:
        {job.__name__: job for job in (pipeline, svm, fasttext, process, large)}[part]()

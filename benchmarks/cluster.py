"""How training and predicting scale with local workers, and the costs that would limit a large cluster.

python -m benchmarks.cluster [scaling] [peer] [costs]
"""

import os
import pickle
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import deciban as db
from benchmarks.timing import best_time, report, seconds
from deciban.classify.tally import add_tallies
from deciban.cluster.tree import reduce_in_tree, task

FILES, ROWS_A_FILE, WORDS, CLASSES = 16, 40_000, 40, 10


@contextmanager
def parts(count=FILES):
    """Parquet files of texts whose words follow Zipf's law. Yields their paths and the megabytes of text."""
    random, size = np.random.default_rng(0), 0
    letters = np.array(list("etaoinshrdlucmfw"))
    words = pl.Series(["".join(random.choice(letters, random.integers(3, 9))) for _ in range(2000)])
    with tempfile.TemporaryDirectory() as folder:
        for at in range(count):
            labels = random.integers(CLASSES, size=ROWS_A_FILE)
            picks = random.zipf(1.5, (ROWS_A_FILE, WORDS))
            picks[:, :3] += labels[:, np.newaxis]
            texts = words.gather((picks % len(words)).ravel()).reshape(picks.shape).arr.join(" ")
            pl.DataFrame({"text": texts, "label": labels}).write_parquet(Path(folder, f"{at:02}.parquet"))
            size += texts.str.len_bytes().sum()
        yield sorted(Path(folder).iterdir()), size / 1e6


def fit(paths, client, kind="default", progress=None):
    return db.Classifier(kind).fit(db.LabelledFile(paths, progress=progress), client=client)


def stage_times(paths, client):
    starts = {}
    fit(paths, client, progress=lambda stage, share: starts.setdefault(stage, time.perf_counter()))
    return dict(zip(starts, np.diff([*starts.values(), time.perf_counter()]), strict=True))


def predict(model, path, cluster):
    return sum(map(len, (cluster.predictions if cluster else db.Predictions)(model, db.TableFile(path))))


def scaling():
    cores = len(os.sched_getaffinity(0))
    with parts() as (paths, size):
        pl.scan_parquet(paths[: FILES // 2]).sink_parquet(joined := paths[0].with_name("joined.parquet"))
        print(f"{size:.0f} MB of text in {FILES} files; predict reads half of it from one file.")
        print("| Where | Start | Train | Of which counting, calibrating | Predict |")
        counts = [2**power for power in range(cores.bit_length())]
        for workers, threads in [(0, 1), (0, cores), *((count, count) for count in counts)]:
            with mock.patch.dict(os.environ, DECIBAN_THREADS=str(threads)):
                began = time.perf_counter()
                with db.Cluster(f"local:{workers}") if workers else nullcontext() as cluster:
                    model = fit(paths[:2], cluster)  # every process loads its kernels
                    start = time.perf_counter() - began
                    stages = stage_times(paths, cluster)
                    predicting = best_time(partial(predict, model, joined, cluster), 2, 3)
            where = f"{workers} worker(s) of one thread" if workers else f"One process, {threads} thread(s)"
            main = ", ".join(seconds(stages[stage]) for stage in ("Counting", "Calibrating"))
            cells = where, seconds(start), seconds(sum(stages.values())), main, seconds(predicting)
            print(f"| {' | '.join(cells)} |", flush=True)


def hashed_counts(path):
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.naive_bayes import MultinomialNB

    table, hasher = (
        pl.read_parquet(path),
        HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None),
    )
    return MultinomialNB().fit(hasher.transform(table["text"]), table["label"].to_numpy()).feature_count_


def peer():
    with parts(FILES // 2) as (paths, size), db.Cluster("local") as cluster:

        def theirs(paths):
            leaves = [task(partial(hashed_counts, path)) for path in paths]
            return reduce_in_tree(cluster.client, leaves, np.add, lambda share: None)

        theirs(paths[:2]), fit(paths[:2], cluster, "multinomial")
        ours = best_time(lambda: fit(paths, cluster, "multinomial"), 2)
        name = "scikit-learn's HashingVectorizer and MultinomialNB on the same workers"
        report(
            f"Train the multinomial kind on {size:.0f} MB", ours, name, best_time(lambda: theirs(paths), 1)
        )


def costs():
    with parts(2) as (paths, _), db.Cluster("local:1") as cluster:
        one, two = (fit([path], None).model_.tally for path in paths)
        merging = best_time(lambda: add_tallies(one, two)) / (one.size() + two.size())
        print(f"| Bytes a count | {len(pickle.dumps(one)) / one.size():.0f} |")
        print(f"| Merging, a million counts | {seconds(merging * 1e6)} |")
        leaves = [task(partial(int, at)) for at in range(300)]
        tree = best_time(lambda: reduce_in_tree(cluster.client, leaves, max, lambda share: None), 1)
        print(f"| Scheduling, a part and a pass | {seconds(tree / len(leaves))} |")
        blob = best_time(lambda: cluster.client.submit(bytes, 10**8, pure=False).result(), 2)
        print(f"| Moving 100 MB from a worker to the driver | {seconds(blob)} |")


PARTS = {"scaling": scaling, "peer": peer, "costs": costs}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

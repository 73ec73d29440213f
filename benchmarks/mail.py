"""The spam filter beside bogofilter. Run as `python -m benchmarks.mail [quality bulk single large]`.

The corpus is only ever read from files and scored: none of it is delivered anywhere.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.timing import DECIBAN, best_time, data_folder, report
from deciban.mail import SpamFilter, read_messages

LABELS = ("ham", "spam")
LARGE_STORE = 100_000


@cache
def corpus():
    """The index's rows, each with its message as `raw`."""
    folder = data_folder() / "mail"
    with gzip.open(folder / "spamassassin_index.csv.gz", "rt") as index:
        rows = list(csv.DictReader(index))
    files = {name: list(read_messages(folder / name)) for name in {row["file"] for row in rows}}
    assert sum(map(len, files.values())) == len(rows)
    return [row | {"raw": files[row["file"]][int(row["position"])].raw} for row in rows]


def part_of(row, split):
    if split == "standard" or row["group"] == "hard_ham_1":
        return row["split"]
    return "train" if row["group"].endswith("_1") else "test"


def messages(split, part, label):
    return [row["raw"] for row in corpus() if part_of(row, split) == part and row["label"] == label]


def write_mboxes(folder, split):
    """Both filters read the same files, whose separators are all alike."""
    paths = {(part, label): folder / f"{part}-{label}" for part in ("train", "test") for label in LABELS}
    separator = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
    for key, path in paths.items():
        path.write_bytes(b"".join(separator + raw.partition(b"\n")[2] for raw in messages(split, *key)))
    return paths


def bogofilter(store, *options):
    done = subprocess.run(["bogofilter", "-C", "-d", store, *options], capture_output=True)
    assert done.returncode < 3, done.stderr
    return done.stdout


def bogofilter_learn(store, paths):
    store.mkdir()
    bogofilter(store, "-M", "-s", "-I", paths["train", "spam"])
    bogofilter(store, "-M", "-n", "-I", paths["train", "ham"])


def bogofilter_check(store, paths):
    return [np.array(bogofilter(store, "-M", "-TT", "-I", paths["test", x]).split(), float) for x in LABELS]


def deciban_learn(store, paths):
    SpamFilter(store).learn(spam=paths["train", "spam"], ham=paths["train", "ham"])


def deciban_check(store, paths):
    mail = SpamFilter(store)
    return [np.array([one.probability for one in mail.check_all(paths["test", x])]) for x in LABELS]


def figures(ham, spam):
    """From each class's probabilities of spam: accuracy, log-loss, and spam caught at two false rates."""
    right = np.concatenate([1 - ham, spam])
    bars = np.sort(ham)[::-1][[len(ham) // 1000, len(ham) // 100]]
    caught = [float((spam > bar).mean()) for bar in bars]
    accuracy = ((ham <= 0.5).sum() + (spam > 0.5).sum()) / len(right)
    return float(accuracy), float(-np.log(np.maximum(right, 1e-15)).mean()), *caught


FILTERS = {"deciban": (deciban_learn, deciban_check), "bogofilter": (bogofilter_learn, bogofilter_check)}


def quality(folder):
    print("| Split | Filter | Accuracy | Log-loss | Caught at 0.1% | at 1% | Ham lost | Spam caught |")
    for split in ("standard", "drift"):
        paths = write_mboxes(folder, split)
        for name, (learn, check) in FILTERS.items():
            learn(folder / f"{name}-{split}", paths)
            ham, spam = check(folder / f"{name}-{split}", paths)
            accuracy, loss, strict, loose = figures(ham, spam)
            print(
                f"| {split} | {name} | {accuracy:.2%} | {loss:.4f} | {strict:.1%} | {loose:.1%} "
                f"| {(ham >= 0.99).sum()} of {len(ham):,} | {(spam >= 0.99).mean():.1%} |"  # both defaults
            )


def bulk(folder):
    paths, fresh, times = write_mboxes(folder, "standard"), count(), []
    for name, (learn, check) in FILTERS.items():
        learn(folder / name, paths)
        check(folder / name, paths)
        learning = best_time(lambda learn=learn: learn(folder / str(next(fresh)), paths), 3)
        times.append((learning, best_time(lambda check=check, name=name: check(folder / name, paths), 3)))
    for job, ours, theirs in zip(("Learn 3,071 messages", "Check 2,972 messages"), *times, strict=True):
        report(job, ours, "bogofilter", theirs)


def one_message(folder, store, peer_store, size):
    by_length = sorted(messages("standard", "test", "ham"), key=len)
    for kind, raw in (("median", by_length[len(by_length) // 2]), ("longest", by_length[-1])):

        def through(*command, raw=raw):
            return best_time(lambda: subprocess.run(command, input=raw, capture_output=True, check=True))

        ours = through(DECIBAN, "mail", "filter", "--store", folder / store)
        theirs = through("bogofilter", "-C", "-d", folder / peer_store, "-p", "-e")
        report(f"Filter the {kind} message, whole process, {size:,} learnt", ours, "bogofilter", theirs)


def single(folder):
    paths = write_mboxes(folder, "standard")
    deciban_learn(folder / "ours", paths)
    bogofilter_learn(folder / "theirs", paths)
    one_message(folder, "ours", "theirs", 3071)


def varied(label):
    """The corpus over and over. Each round swaps some letters in the bodies, so the vocabulary grows."""
    rows, letters = corpus(), b"bcdfgjkmpvwz"
    for number in range(LARGE_STORE):
        turn, row = number // len(rows), rows[number % len(rows)]
        if row["label"] == label:
            swapped = bytes(np.random.default_rng(turn).permutation(list(letters)).tolist())
            head, _, body = row["raw"].partition(b"\n\n")
            plain = turn and b"<" not in body and b"base64" not in head
            swap = bytes.maketrans(letters, swapped) if plain else None
            yield b"%s\nMessage-ID: <%d@example.org>\n\n%s" % (head, number, body.translate(swap))


def large(folder):
    paths = {("train", label): folder / label for label in LABELS}
    for (_, label), path in paths.items():
        with path.open("wb") as mbox:
            mbox.writelines(varied(label))
    ours = best_time(lambda: deciban_learn(folder / "ours", paths), 1)
    theirs = best_time(lambda: bogofilter_learn(folder / "theirs", paths), 1)
    report(f"Learn {LARGE_STORE:,} messages", ours, "bogofilter", theirs)
    one_message(folder, "ours", "theirs", LARGE_STORE)
    status, size = SpamFilter(folder / "ours").status(), (folder / "ours/mail.sqlite").stat().st_size
    print(f"{status.spam + status.ham:,} messages, {status.features:,} features, {size / 1e6:,.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["quality", "bulk", "single", "large"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"quality": quality, "bulk": bulk, "single": single, "large": large}[part](Path(scratch))

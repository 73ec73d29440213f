"""Changing a store: messages come and go, the counts follow exactly, and the weights are fitted again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deciban.classify.arrays import Keys, offsets
from deciban.classify.bags import ONCE, Bag
from deciban.classify.calibration import first_weights
from deciban.classify.counts import Counts, Totals, add, count_bag, subtract
from deciban.classify.rows import Labelled
from deciban.classify.sample import draw_sample
from deciban.errors import DecibanError
from deciban.mail.database import FEWEST_MESSAGES, HAM, LAYOUT, SPAM, Database, Record, Summary, buckets_of
from deciban.mail.features import message_features
from deciban.mail.letter import Letter
from deciban.mail.mailboxes import Message
from deciban.mail.model import CLASSES, prior, rows_of, tally_of, too_young
from deciban.mail.passages import passages
from deciban.mail.results import Changes

SAMPLED_MESSAGES = 2500  # of each class, to fit the weights on
_MOST_PENDING = 8_000_000  # counts that wait in memory to be written
_REMOVED_AT_ONCE = 1000


def _bag_of(messages: Sequence[Keys]) -> Bag:
    return Bag(np.concatenate(messages), ONCE, offsets(np.array([len(keys) for keys in messages])))


def _count(bag: Bag, label: int) -> Counts:
    return count_bag(bag, np.full(len(bag), label, np.int32), np.ones(len(bag)))


def refitted(database: Database, summary: Summary) -> Summary:
    """Always from scratch, so that the weights depend on the messages in the store and not on its past."""
    if too_young(summary):
        return replace(summary, weights=None, accuracy=None)
    ham, spam = (database.sample(label, SAMPLED_MESSAGES) for label in (HAM, SPAM))
    labels = np.repeat(np.array([HAM, SPAM], np.int32), [len(ham), len(spam)])
    sample = draw_sample(Labelled(rows_of(_bag_of(ham + spam)), CLASSES, labels, np.ones(len(labels))))
    sample = replace(sample, class_rows=prior(summary) * summary.messages.sum())
    weights, left_out = first_weights(LAYOUT, tally_of(summary, database.counts()), sample)
    return replace(summary, weights=weights, accuracy=left_out.accuracy)


class Revision:
    """The changes of one transaction. Give it ham before spam, and call `finish` last."""

    def __init__(self, database: Database, *, syncing: bool = False) -> None:
        self._database, self._syncing = database, syncing
        self._summary, self._changes = database.summary(), Changes()
        self._labels: dict[bytes, int] = {}  # of the messages met so far
        self._added: list[Counts] = []
        self._removed: list[Counts] = []

    def learn(self, messages: Sequence[Message], label: int) -> None:
        new: dict[bytes, Letter] = {}
        mistaken = []
        for letter in (Letter.of(message.raw) for message in messages):
            if (digest := letter.digest()) in self._labels:
                self._changes.known += self._labels[digest] == label
                self._changes.conflicts += self._labels[digest] != label
                continue
            self._labels[digest], record = label, self._database.find(digest)
            if record and record.label == label:
                self._changes.known += 1
                if self._syncing and not record.synced:
                    self._database.mark_synced(digest)
            else:
                new[digest] = letter
                mistaken += [digest] if record else []
        self._changes.learnt += len(new) - len(mistaken)
        self._changes.corrected += len(mistaken)
        self._remove(mistaken, 1 - label)
        if new:
            bag = message_features([passages(letter) for letter in new.values()])
            features = zip(new, np.split(bag.keys, bag.starts[1:-1]), strict=True)
            self._database.insert(features, Record(label, self._syncing))
            self._summary.messages[label] += len(new)
            self._queue(self._added, _count(bag, label))

    def forget(self, messages: Sequence[Message]) -> None:
        digests = {Letter.of(message.raw).digest() for message in messages} - self._labels.keys()
        records = {digest: record for digest in digests if (record := self._database.find(digest))}
        self._labels |= {digest: record.label for digest, record in records.items()}
        self._changes.unknown += len(digests) - len(records)
        self._changes.forgotten += len(records)
        for label in (HAM, SPAM):
            self._remove([digest for digest, record in records.items() if record.label == label], label)

    def forget_departed(self) -> None:
        """Forget what an earlier sync saw and this one has not, unless that would silence the filter."""
        for label in (HAM, SPAM):
            gone = [digest for digest in self._database.synced(label) if digest not in self._labels]
            held = self._summary.messages[label]
            if held - len(gone) < FEWEST_MESSAGES <= held:
                self._changes.kept += len(gone)
            else:
                self._changes.forgotten += len(gone)
                self._remove(gone, label)

    def finish(self) -> Changes:
        if self._changes.changed:
            self._write_counts()
            self._database.put_summary(refitted(self._database, self._summary))
        spam, ham = map(int, self._summary.messages[[SPAM, HAM]])
        return replace(self._changes, spam=spam, ham=ham, reason=too_young(self._summary))

    def _remove(self, digests: Sequence[bytes], label: int) -> None:
        self._summary.messages[label] -= len(digests)
        for at in range(0, len(digests), _REMOVED_AT_ONCE):
            features = [self._database.remove(digest) for digest in digests[at : at + _REMOVED_AT_ONCE]]
            self._queue(self._removed, _count(_bag_of(features), label))

    def _queue(self, pending: list[Counts], counts: Counts) -> None:
        pending.append(counts)
        if sum(map(len, pending)) > _MOST_PENDING:
            self._write_counts()

    def _write_counts(self) -> None:
        added, removed = add(self._added), add(self._removed)
        self._added.clear()
        self._removed.clear()
        buckets = buckets_of(np.concatenate([added.keys, removed.keys]))
        before = self._database.counts(buckets)
        if (after := subtract(add([before, added]), removed)) is None:
            raise DecibanError(
                "The store's counts do not match its messages. Delete it and learn your folders again."
            )
        self._database.put_counts(buckets, after)
        parts = zip(self._summary.totals, before.totals(2), after.totals(2), strict=True)
        self._summary = replace(self._summary, totals=Totals(*(all_ - old + new for all_, old, new in parts)))

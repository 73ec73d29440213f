"""The spam filter's public face."""

import os
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from deciban.files import StrPath
from deciban.mail.checking import check_messages
from deciban.mail.database import HAM, SPAM, Summary, reading, writing
from deciban.mail.delivery import pass_on
from deciban.mail.mailboxes import Message, Sources, in_batches, read_messages
from deciban.mail.model import too_young
from deciban.mail.results import Changes, Status, Thresholds, Verdict

Progress = Callable[[str, float], None]


def default_store() -> Path:
    data = os.environ.get("XDG_DATA_HOME", "")
    return Path(data if os.path.isabs(data) else "~/.local/share", "deciban", "mail")


def _begun(sources: Sources) -> Iterator[list[Message]]:
    """Batches of which the first is read now, so that a slow pipe does not hold up other learners."""
    batches = in_batches(read_messages(sources))
    return chain(list(islice(batches, 1)), batches)


class SpamFilter:
    """A spam filter over the store in a folder, by default `~/.local/share/deciban/mail`.

    Messages are given as paths of files, mboxes, Maildirs or folders, as bytes, or as a list of those.
    Nothing is held between calls, so any number of threads and processes may share a store.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mail = SpamFilter(folder)
    ...     changes = mail.learn(spam=[b"Subject: Prize %d\\n\\nYou won cash" % n for n in range(10)],
    ...                          ham=[b"Subject: Agenda %d\\n\\nSee the notes" % n for n in range(10)])
    ...     changes.learnt, mail.check(b"Subject: Notes\\n\\nSee the agenda").verdict
    (20, 'ham')
    """

    def __init__(self, store: StrPath | None = None, thresholds: Thresholds | None = None) -> None:
        self.store = Path(store or default_store()).expanduser()
        self.thresholds = thresholds or Thresholds()

    def learn(self, *, spam: Sources = (), ham: Sources = (), progress: Progress | None = None) -> Changes:
        """Learn messages, or correct their labels: all of them or, on any failure, none."""
        return self._revise(spam, ham, progress, syncing=False)

    def sync(self, *, spam: Sources, ham: Sources, progress: Progress | None = None) -> Changes:
        """Learn these folders, and forget the messages that an earlier sync saw and that have since left."""
        return self._revise(spam, ham, progress, syncing=True)

    def _revise(self, spam: Sources, ham: Sources, progress: Progress | None, *, syncing: bool) -> Changes:
        from deciban.mail.learning import Revision

        tell, done = progress or (lambda stage, share: None), 0
        classes = {HAM: _begun(ham), SPAM: _begun(spam)}
        with writing(self.store) as database:
            revision = Revision(database, syncing=syncing)
            for stage, (label, batches) in enumerate(classes.items()):
                for batch in batches:
                    revision.learn(batch, label)
                    done += len(batch)
                    tell(f"Read {done:,} messages", stage / 3)
            if syncing:
                revision.forget_departed()
            tell("Fitting the weights", 2 / 3)
            return revision.finish()

    def forget(self, messages: Sources) -> Changes:
        """Leave the store exactly as if it had never learnt these messages."""
        from deciban.mail.learning import Revision

        batches = _begun(messages)
        with writing(self.store) as database:
            revision = Revision(database)
            for batch in batches:
                revision.forget(batch)
            return revision.finish()

    def check(self, message: bytes, *, explain: bool = False) -> Verdict:
        """The verdict on one message. This never compiles, fits or waits for a learner."""
        (verdict,) = self.check_all([Message(message, "")], explain=explain)
        return verdict

    def check_all(self, messages: Sources, *, explain: bool = False) -> Iterator[Verdict]:
        """A verdict on each message, in order, all by the store as it stands at the first."""
        with reading(self.store) as database:
            yield from check_messages(database, read_messages(messages), self.thresholds, explain)

    def filter(self, source: BinaryIO, destination: BinaryIO) -> None:
        """Copy one message of any size, with the verdict as its only X-Deciban header."""
        pass_on(source, destination, lambda start: self.check(start).header())

    def status(self) -> Status:
        """What the store holds."""
        with reading(self.store) as database:
            summary = database.summary() if database else Summary.blank()
        spam, ham = map(int, summary.messages[[SPAM, HAM]])
        features = int(summary.totals.features.sum())
        return Status(str(self.store), spam, ham, features, summary.accuracy, too_young(summary))

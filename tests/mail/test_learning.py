import gzip
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.mail import SpamFilter, learning
from deciban.mail.database import reading
from deciban.mail.features import message_features
from deciban.mail.letter import Letter
from deciban.mail.passages import passages
from tests.mail.examples import HAM, MEETING, PRIZE, SPAM, contents, maildir


def test_learning_twice_counts_once(mail, trained):
    changes = mail.learn(spam=[SPAM[0], SPAM[1].replace(b"\n", b"\r\n"), b"X-Deciban: spam\n" + SPAM[2]])
    assert (changes.known, changes.changed, changes.spam) == (3, False, 16)
    assert contents(mail.store) == contents(trained.store)


def test_forgetting_undoes_and_says_when_there_is_nothing_to_forget(mail, trained):
    assert "Never learnt 1 message" in str(mail.forget(PRIZE))
    mail.learn(spam=b"Received: from a.example by b.example\n" + PRIZE)
    assert contents(mail.store) != contents(trained.store)
    assert mail.forget([PRIZE, PRIZE]).forgotten == 1
    assert contents(mail.store) == contents(trained.store)


def test_a_correction_is_exact_in_any_order(mail, tmp_path):
    mail.learn(spam=MEETING)
    assert mail.learn(ham=MEETING).corrected == 1
    only_ever_ham = SpamFilter(tmp_path / "other")
    only_ever_ham.learn(ham=[MEETING, *reversed(HAM)])
    only_ever_ham.learn(spam=SPAM[::-1])
    assert contents(mail.store) == contents(only_ever_ham.store)


def test_counts_written_in_several_rounds_are_the_same(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_PENDING", 10)
    mail = SpamFilter(tmp_path / "store")
    mail.learn(ham=SPAM[:3])
    mail.learn(spam=SPAM, ham=HAM)
    assert contents(mail.store) == contents(trained.store)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from([0, 1, None]), st.lists(st.sampled_from(SPAM[:5]))), max_size=5))
def test_counts_equal_those_of_a_dictionary(tmp_path_factory, history):
    mail, labels = SpamFilter(tmp_path_factory.mktemp("store")), {MEETING: 0}
    mail.learn(ham=MEETING)
    for label, messages in history:
        mail.forget(messages) if label is None else mail.learn(**{("ham", "spam")[label]: messages})
        labels |= dict.fromkeys(messages, label)
    expected = Counter(
        (key, label)
        for raw, label in labels.items()
        for key in message_features([passages(Letter.of(raw))]).keys.tolist()
        if label is not None
    )
    with reading(mail.store) as database:
        counts, summary = database.counts(), database.summary()
    entries = list(zip(*(array.tolist() for array in counts.arrays), strict=True))
    assert entries == sorted((*pair, count) for pair, count in expected.items())
    assert all(map(np.array_equal, summary.totals, counts.totals(2)))
    assert summary.messages.tolist() == [list(labels.values()).count(label) for label in (0, 1)]


def test_sync_follows_the_folders(tmp_path):
    junk, inbox = maildir(tmp_path / "junk", SPAM), maildir(tmp_path / "inbox", HAM)
    mail, expected = SpamFilter(tmp_path / "store"), SpamFilter(tmp_path / "expected")
    mail.learn(spam=[PRIZE, SPAM[0]])
    assert mail.sync(spam=junk, ham=inbox).learnt == 31
    (junk / "cur/000:2,S").unlink()
    (junk / "cur/001:2,S").rename(inbox / "cur/moved")
    (inbox / "new/came").write_bytes(MEETING)
    (junk / "new/both").write_bytes(HAM[0])
    changes = mail.sync(spam=junk, ham=inbox)
    assert (changes.learnt, changes.corrected, changes.forgotten, changes.conflicts) == (1, 1, 1, 1)
    expected.learn(spam=[PRIZE, *SPAM[2:]], ham=[*HAM, SPAM[1], MEETING])
    assert contents(mail.store) == contents(expected.store)
    before = (mail.store / "mail.sqlite").read_bytes()
    assert not mail.sync(spam=junk, ham=inbox).changed
    assert (mail.store / "mail.sqlite").read_bytes() == before


def test_an_emptied_or_missing_folder_does_not_wipe_the_store(mail, trained, tmp_path):
    mail.sync(spam=SPAM, ham=HAM)
    assert mail.sync(spam=maildir(tmp_path / "emptied"), ham=HAM).kept == 16
    with pytest.raises(DecibanError, match="unmounted"):
        mail.sync(spam=[PRIZE, tmp_path / "unmounted"], ham=HAM)
    assert contents(mail.store) == contents(trained.store)


def test_the_default_store_is_private_and_holds_no_text(tmp_path):
    mail = SpamFilter()
    mail.learn(spam=SPAM, ham=HAM)
    mail.check(PRIZE)
    assert mail.store == tmp_path / "data/deciban/mail"
    assert not any(path.stat().st_mode & 0o077 for path in [mail.store, *mail.store.iterdir()])
    stored = b"".join(path.read_bytes() for path in mail.store.iterdir()).lower()
    assert not any(word in stored for word in (b"agenda", b"lottery", b"example"))


def test_a_store_of_version_1_opens(tmp_path):
    """The file was made by learning the two mboxes in examples/mail."""
    stored = gzip.decompress(Path(__file__).with_name("store-1.sqlite.gz").read_bytes())
    (tmp_path / "mail.sqlite").write_bytes(stored)
    mail = SpamFilter(tmp_path)
    assert [mail.check(raw).verdict for raw in (PRIZE, MEETING)] == ["spam", "ham"]
    with reading(tmp_path) as database:
        learnt = message_features([passages(Letter.of(raw)) for raw in SPAM + HAM])
        assert set(database.counts().keys.tolist()) == set(learnt.keys.tolist())
    assert mail.learn(spam=SPAM, ham=HAM).known == 32
    assert mail.forget(SPAM + HAM).forgotten == 32 and mail.status().features == 0


@pytest.mark.parametrize(
    ("damage", "words"), [("user_version = 2", "later deciban"), ("application_id = 0", "not a deciban")]
)
def test_foreign_stores_are_refused_untouched(mail, trained, damage, words):
    with closing(sqlite3.connect(mail.store / "mail.sqlite")) as connection:
        connection.execute(f"PRAGMA {damage}")
    for action in (mail.check, mail.forget):
        with pytest.raises(DecibanError, match=words):
            action(SPAM[0])
    assert contents(mail.store) == contents(trained.store)

import json
import subprocess
import sys
from pathlib import Path

import pytest

from deciban import DecibanError
from deciban.mail import Message, SpamFilter
from deciban.mail.database import SPAM as SPAM_LABEL
from deciban.mail.database import reading, writing
from deciban.mail.learning import Revision
from deciban.mail.letter import Letter
from tests.mail.crowd import REFUSED, numbered
from tests.mail.examples import HAM, MEETING, SPAM, contents


@pytest.fixture(scope="module")
def crowd(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowd")
    command = [sys.executable, "-m", "tests.mail.crowd", folder]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True)
    return folder, json.loads(done.stdout)


def assert_holds_just(store, spam, ham, tmp_path):
    SpamFilter(tmp_path / "expected").learn(spam=spam, ham=ham)
    assert contents(store) == contents(tmp_path / "expected")


def test_twenty_learners_at_once_on_a_new_store(crowd, tmp_path):
    folder, outcomes = crowd
    assert outcomes["raced"] == [0] * 20
    assert_holds_just(folder / "raced", map(numbered, range(20)), [], tmp_path)


def test_killed_learners_leave_each_message_whole_or_absent(crowd, tmp_path):
    folder, outcomes = crowd
    with reading(folder / "killed") as database:
        learnt = [n for n in range(20) if database.find(Letter.of(numbered(n)).digest())]
    assert set(outcomes["killed"]) == {0, -9} and len(learnt) < 20
    assert all(n in learnt for n, status in enumerate(outcomes["killed"]) if status == 0)
    assert_holds_just(folder / "killed", [*SPAM, *map(numbered, learnt)], HAM, tmp_path)


def test_a_full_disk_loses_nothing_acknowledged(crowd, tmp_path):
    folder, outcomes = crowd
    assert set(outcomes["full"]) == {0, REFUSED}
    learnt = [numbered(n) for n, status in enumerate(outcomes["full"]) if status == 0]
    assert_holds_just(folder / "full", SPAM + learnt, HAM, tmp_path)


def test_checking_does_not_wait_for_a_writer_or_see_half_its_work(mail):
    before = mail.check(MEETING)
    with writing(mail.store) as database:
        revision = Revision(database)
        revision.learn([Message(MEETING, "")], SPAM_LABEL)
        revision.finish()
        assert mail.check(MEETING) == before
    assert mail.check(MEETING).probability > before.probability


def test_a_read_only_store_is_read_and_a_change_meanwhile_is_noticed(mail, trained, monkeypatch):
    mail.learn(spam=SPAM)  # a writer takes the log away as it ends
    monkeypatch.setattr("os.access", lambda path, mode: False)  # root may write anywhere
    files = set(mail.store.iterdir())
    assert mail.check(MEETING) == trained.check(MEETING)
    assert set(mail.store.iterdir()) == files
    with pytest.raises(DecibanError, match="changed while"), reading(mail.store):
        mail.learn(ham=MEETING)

import json
import os
import resource
import subprocess
import threading

import pytest

from deciban.mail import SpamFilter
from tests.mail.examples import COMMAND, FOLDER, HAM, MEETING, PRIZE, SPAM, maildir


def test_learn_check_forget(cli, pipe):
    learnt = cli("mail", "learn", "--spam", FOLDER / "spam.mbox", "--ham", FOLDER / "ham.mbox")
    assert learnt[:2] == (0, "Learnt 32 messages.\nThe store holds 16 spam and 16 ham.\n")
    for option in (["--spam"], ["--ham", "-"]):
        pipe(PRIZE)
        changes = cli("mail", "learn", *option, "--json").json
        assert changes["learnt" if option == ["--spam"] else "corrected"] == 1
    assert "Forgot 1 message." in cli("mail", "forget", FOLDER / "prize.eml").out
    assert "Nothing changed." in cli("mail", "forget", FOLDER / "prize.eml").out
    assert cli("mail", "status", "--json").json["spam"] == 16
    pipe(PRIZE)
    spam, ham = cli("mail", "check"), cli("mail", "check", FOLDER / "meeting.eml", "--explain")
    assert (spam.status, spam.out.split()[0], ham.status, ham.out.split()[0]) == (0, "spam", 1, "ham")
    assert "meeting" in ham.out.partition("\n")[2]
    assert cli("mail", "check", FOLDER / "meeting.eml", "--ham-below", "0%").status == 2


def test_usage_names_the_whole_command(cli):
    assert cli("mail", "--help").out.startswith("Usage: deciban mail COMMAND")
    assert cli("mail", "check", "--help").out.startswith("Usage: deciban mail check ")


def test_sync(cli, tmp_path):
    folders = ["--spam", maildir(tmp_path / "junk", SPAM), "--ham", maildir(tmp_path / "inbox", HAM)]
    assert [cli("mail", "sync", *folders, "--json").json["learnt"] for _ in range(2)] == [32, 0]


def test_mailboxes_get_a_line_a_message(cli, trained):
    done = cli("mail", "check", FOLDER / "spam.mbox", FOLDER / "ham.mbox", "--json", "--store", trained.store)
    lines = [json.loads(line) for line in done.out.splitlines()]
    assert [line["verdict"] for line in lines] == ["spam"] * 16 + ["ham"] * 16
    assert lines[17].keys() >= {"probability", "decibans"} and lines[17]["source"].endswith("ham.mbox:2")
    assert done.status == 2
    assert cli("mail", "check", FOLDER / "ham.mbox", "--store", trained.store).status == 1


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "chek",
        "check --unknown",
        "check --version",
        "check absent.eml",
        "check --spam-above 99",
        "check --spam-above 0.5 --ham-below 0.9",
        "learn",
        "learn --spam --ham",
        "sync --spam .",
        "filter --unknown",
        "filter --version",
        "--store elsewhere filter",
        "check filter",
        "filter --spam-above much",
    ],
)
def test_bad_usage_is_never_a_verdict(cli, pipe, arguments):
    pipe(PRIZE)
    done = cli("mail", *arguments.split())
    assert done.status == (75 if "filter" in arguments and "check" not in arguments else 3)
    assert done.err.startswith("Error: ") and not done.out


@pytest.mark.parametrize("failure", [RuntimeError, MemoryError, KeyboardInterrupt, SystemExit])
def test_any_exception_is_a_failure_and_the_message_survives(cli, pipe, monkeypatch, failure):
    def fail(*arguments, **options):
        raise failure

    monkeypatch.setattr(SpamFilter, "check_all", fail)
    pipe(PRIZE)
    assert cli("mail", "check").status == 3
    pipe(PRIZE)
    assert cli("mail", "filter")[:2] == (75, PRIZE.decode())


def test_a_store_that_is_a_file_fails_and_none_at_all_delivers(cli, pipe):
    done = cli("mail", "check", FOLDER / "prize.eml", "--store", FOLDER / "ham.mbox")
    assert done.status == 3 and "A store is a folder" in done.err
    pipe(MEETING)
    done = cli("mail", "filter")
    assert done.status == 0 and done.out.startswith("X-Deciban: unsure;") and "needs 10" in done.out
    assert "There is no store in" in done.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(("command", "status"), [("filter", 75), ("check", 3)])
def test_output_that_cannot_be_written_is_a_failure(command, status):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, command], input=PRIZE, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == status and b"No space left" in done.stderr


def test_a_write_that_stops_short_is_a_failure_without_buffering(tmp_path):
    with open(tmp_path / "out", "wb") as output:
        done = subprocess.run(
            [*COMMAND, "filter"],
            input=PRIZE + b"x" * 500_000,
            stdout=output,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        )
    assert done.returncode == 75


def test_a_pause_in_a_non_blocking_pipe_is_not_the_end(cli, trained, monkeypatch):
    source, feed = os.pipe()
    os.set_blocking(source, False)
    os.write(feed, PRIZE[:100])
    later = threading.Timer(0.5, lambda: (os.write(feed, PRIZE[100:]), os.close(feed)))
    with open(source) as stream:
        monkeypatch.setattr("sys.stdin", stream)
        later.start()
        done = cli("mail", "filter", "--store", trained.store)
        later.join()
    assert (done.status, done.out.partition("\n")[2]) == (0, PRIZE.decode())

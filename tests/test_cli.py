"""What holds for every command."""

import subprocess
import sys
from importlib import import_module

import pytest

from deciban.cli import app

DECIBAN = [sys.executable, "-m", "deciban"]


def commands():
    for group in app._COMMANDS.values():
        for name, (home, _) in group.items():
            module, attribute = home.split(":")
            if attribute == "app":
                family = getattr(import_module(f"deciban.cli.{module}"), attribute)
                yield from (f"{name} {member}" for member in family if not member.startswith("-"))
            else:
                yield name


@pytest.mark.parametrize("command", list(commands()))
def test_help_has_an_example(cli, command):
    outcome = cli(*command.split(), "--help")
    assert outcome.status == 0
    assert f"deciban {command}" in outcome.out.partition("\n")[2]


@pytest.mark.parametrize(
    "arguments", [["trian"], ["train", "--nonsense"], ["inspect"], ["network", "quarry"]]
)
def test_bad_usage_gets_one_message(cli, arguments):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("Error: ")


def test_completion_offers_commands_and_options(cli):
    script = cli("completion", "bash").out
    ask = 'COMP_WORDS=(deciban train --min); COMP_CWORD=2; _deciban; echo "${COMPREPLY[@]}"'
    done = subprocess.run(["bash"], input=f"{script}\n{ask}", capture_output=True, text=True)
    assert done.stdout.split() == ["--min-accuracy"]


def test_a_closed_pipe_leaves_no_traceback():
    job = subprocess.Popen(
        [*DECIBAN, "rule", "--prior", "0.2", "--evidence", "a=0.6:0.1"], stdout=-1, stderr=-1
    )
    job.stdout.close()
    assert (job.stderr.read(), job.wait()) == (b"", app.PIPE_CLOSED)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gets_one_message():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*DECIBAN, "rule", "--prior", "0.2", "--evidence", "a=0.6:0.1"], stdout=full, stderr=-1
        )
    assert (done.stderr, done.returncode) == (b"Error: No space left on device.\n", 2)


def test_an_interrupt_leaves_no_file(cli, tmp_path, monkeypatch):
    def interrupt(arrays, path, metadata):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr("deciban.classify.storage.save_file", interrupt)
    (tmp_path / "rows.csv").write_text("text,label\na b,x\nc d,y\n")
    assert cli("train", tmp_path / "rows.csv", "-o", tmp_path / "model") == (app.INTERRUPTED, "", "")
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]

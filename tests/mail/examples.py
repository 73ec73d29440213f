"""The model-written messages that the tests learn, and a look inside a store."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from deciban.mail import read_messages

FOLDER = Path(__file__).parents[2] / "examples" / "mail"
SPAM, HAM = ([message.raw for message in read_messages(FOLDER / f"{x}.mbox")] for x in ("spam", "ham"))
PRIZE, MEETING = ((FOLDER / f"{name}.eml").read_bytes() for name in ("prize", "meeting"))
COMMAND = [sys.executable, "-m", "deciban", "mail"]


def contents(store):
    """All that a store knows, in a form that can be compared."""
    queries = ["digest, label, features FROM messages", "* FROM counts", "* FROM summary"]
    with closing(sqlite3.connect(store / "mail.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [sorted(connection.execute(f"SELECT {query}")) for query in queries]


def maildir(folder, messages=()):
    for part in ("new", "cur", "tmp"):
        (folder / part).mkdir(parents=True)
    for number, raw in enumerate(messages):
        (folder / "cur" / f"{number:03}:2,S").write_bytes(raw)
    return folder

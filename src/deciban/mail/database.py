"""The store on disk: an SQLite file in which each change is one transaction, and readers never wait."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Floats, Keys, Places
from deciban.classify.bags import FAMILIES
from deciban.classify.counts import Counts, Totals
from deciban.classify.layout import Column, Layout
from deciban.classify.soundness import MALFORMED, in_order, read_weights
from deciban.classify.weights import Weights
from deciban.errors import DecibanError
from deciban.files import locked

VERSION = 1
FILE_NAME = "mail.sqlite"
HAM, SPAM = range(2)
LAYOUT = Layout("default", (Column("message", "features"),), named=True)
FEWEST_MESSAGES = 10  # of each class, before there are weights

_APPLICATION = int.from_bytes(b"dbml")
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE messages (digest BLOB NOT NULL UNIQUE, label INTEGER NOT NULL, synced INTEGER NOT NULL,
                           features BLOB NOT NULL);
    CREATE INDEX by_label ON messages (label, digest, synced);
    CREATE TABLE counts (bucket INTEGER PRIMARY KEY, entries BLOB NOT NULL);
    CREATE TABLE summary (json TEXT NOT NULL);
    PRAGMA journal_mode = WAL;
"""
# A row holds the sorted counts of all the keys with the same top bits. One message then reads a thousand
# short rows, and a whole mailbox writes no more rows than there are buckets.
_BUCKET_SHIFT = np.uint64(48)
_ENTRY = np.dtype([("key", "<u8"), ("label", "u1"), ("count", "<u4")])
_KEY = np.dtype("<u8")
_PATIENCE = 5.0  # seconds, for the instants in which SQLite opens or closes its log
_CURES = {
    "SQLITE_FULL": "Free some space and try again.",
    "SQLITE_IOERR": "Check that the disk has room, and try again.",
    "SQLITE_CORRUPT": "Restore it from a backup, or delete it and learn your folders again.",
    "SQLITE_NOTADB": "Name another folder, or delete the file and learn your folders again.",
}


class _Damaged(sqlite3.DatabaseError):
    """SQLite has no checksums, so it misses damage inside a cell. Kernels trust what they are given."""

    sqlite_errorname = "SQLITE_CORRUPT"


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise _Damaged(f"its {what} are damaged")


def _unpacked(cell: Any, dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    _require(isinstance(cell, bytes | bytearray) and len(cell) % dtype.itemsize == 0, what)
    return np.frombuffer(cell, dtype)


def _amounts(values: Any, *shape: int) -> Floats:
    amounts = np.array(values, np.float64)
    _require(amounts.shape == shape and ((amounts >= 0) & (amounts < 2**53)).all(), "totals")
    return amounts


@dataclass(frozen=True)
class Summary:
    """All that scoring needs besides the counts of a message's own features."""

    messages: Floats  # (class,)
    totals: Totals
    weights: Weights | None = None  # none while the store is too young
    accuracy: float | None = None

    @classmethod
    def blank(cls) -> "Summary":
        return cls(np.zeros(2), Totals(np.zeros((FAMILIES, 2)), np.zeros(FAMILIES)))

    @classmethod
    def of_json(cls, text: str) -> "Summary":
        try:
            data = json.loads(text)
            amounts, features = data["totals"]
            totals = Totals(_amounts(amounts, FAMILIES, 2), _amounts(features, FAMILIES))
            messages = _amounts(data["messages"], 2)
            if messages.min() < FEWEST_MESSAGES:
                return cls(messages, totals)
            weights = read_weights(data["weights"], LAYOUT, 2)
            return cls(messages, totals, weights, float(_amounts(data["accuracy"])))
        except MALFORMED:
            raise _Damaged("its summary is damaged") from None

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.ndarray.tolist)


class Record(NamedTuple):
    label: int
    synced: bool  # it has been seen in a folder that the store follows


def buckets_of(keys: Keys) -> Places:
    """The distinct buckets of some keys, in order."""
    return np.flatnonzero(np.bincount((keys >> _BUCKET_SHIFT).astype(np.int64)))


class Database:
    """One transaction on a store."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute, self._execute_many = connection.execute, connection.executemany

    def summary(self) -> Summary:
        row = self._execute("SELECT json FROM summary").fetchone()
        return Summary.of_json(row[0]) if row else Summary.blank()

    def put_summary(self, summary: Summary) -> None:
        self._execute("REPLACE INTO summary (rowid, json) VALUES (1, ?)", [summary.to_json()])

    def counts(self, buckets: Places | None = None) -> Counts:
        """Those of some buckets, or all."""
        chosen = "" if buckets is None else f"WHERE bucket IN ({','.join(map(str, buckets.tolist()))})"
        packed = bytearray()
        for (row,) in self._execute(f"SELECT entries FROM counts {chosen} ORDER BY bucket"):
            packed += row if type(row) is bytes else b"?"
        entries = _unpacked(packed, _ENTRY, "counts")
        keys, labels = entries["key"].astype(np.uint64), entries["label"].astype(np.int32)
        values = entries["count"].astype(np.float64)
        _require(labels.max(initial=0) <= SPAM and values.all(), "counts")
        counts = Counts(keys, labels, values)
        _require(in_order(counts), "counts")
        return counts

    def put_counts(self, buckets: Places, counts: Counts) -> None:
        """Replace all the counts of some buckets."""
        entries = np.empty(len(counts), _ENTRY)
        entries["key"], entries["label"], entries["count"] = counts.arrays
        firsts = np.searchsorted(counts.keys, buckets.astype(np.uint64) << _BUCKET_SHIFT)
        packed = entries.view(np.uint8).data
        starts = (firsts * _ENTRY.itemsize).tolist()
        rows = list(zip(buckets.tolist(), starts, [*starts[1:], len(packed)], strict=False))
        filled = ((bucket, packed[start:end]) for bucket, start, end in rows if start < end)
        self._execute_many("REPLACE INTO counts VALUES (?, ?)", filled)
        emptied = ([bucket] for bucket, start, end in rows if start == end)
        self._execute_many("DELETE FROM counts WHERE bucket = ?", emptied)

    def find(self, digest: bytes) -> Record | None:
        row = self._execute("SELECT label, synced FROM messages WHERE digest = ?", [digest]).fetchone()
        _require(not row or row[0] in (HAM, SPAM), "messages")
        return Record(row[0], bool(row[1])) if row else None

    def insert(self, messages: Iterable[tuple[bytes, Keys]], record: Record) -> None:
        # Sorted, the hashes no longer follow the order of the words.
        rows = ((digest, *record, np.sort(keys).astype(_KEY).data) for digest, keys in messages)
        self._execute_many("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)

    def remove(self, digest: bytes) -> Keys:
        """Returns the features that the message was learnt with."""
        row = self._execute("SELECT features FROM messages WHERE digest = ?", [digest]).fetchone()
        self._execute("DELETE FROM messages WHERE digest = ?", [digest])
        return _unpacked(row and row[0], _KEY, "messages")

    def mark_synced(self, digest: bytes) -> None:
        self._execute("UPDATE messages SET synced = 1 WHERE digest = ?", [digest])

    def synced(self, label: int) -> list[bytes]:
        rows = self._execute("SELECT digest FROM messages WHERE label = ? AND synced", [label])
        return [digest for (digest,) in rows]

    def sample(self, label: int, size: int) -> list[Keys]:
        """The features of some of a class's messages: at random, yet the same in whatever order they came."""
        query = "SELECT features FROM messages WHERE label = ? ORDER BY digest LIMIT ?"
        rows = self._execute(query, [label, size]).fetchall()
        _require(rows, "messages")
        return [_unpacked(features, _KEY, "messages") for (features,) in rows]


@contextmanager
def _explained(folder: Path, action: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        cure = _CURES.get(code, "Check that this user may write to the folder and its files.")
        raise DecibanError(f"Cannot {action} the store {folder / FILE_NAME}: {error}. {cure}") from error
    except UnicodeDecodeError as error:  # from SQLite's own message, where that quotes a damaged schema
        raise DecibanError(f"{folder / FILE_NAME} is damaged. {_CURES['SQLITE_CORRUPT']}") from error
    except OSError as error:
        raise DecibanError(
            f"Cannot {action} the store in {folder}: {error.strerror or error}. "
            "A store is a folder that this user may write to, on a disk with room."
        ) from error


@contextmanager
def _connected(path: Path, options: str) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?{options}"
    with closing(sqlite3.connect(address, timeout=_PATIENCE, isolation_level=None, uri=True)) as connection:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION:
            raise DecibanError(f"{path} is not a deciban mail store. Name another folder.")
        if version > VERSION:
            raise DecibanError(f"{path} has format {version}, from a later deciban. Upgrade deciban.")
        yield connection


@contextmanager
def reading(folder: Path) -> Iterator[Database | None]:
    """The store as it was last committed, whatever writers do meanwhile; or None if there is none yet."""
    path = folder / FILE_NAME
    with _explained(folder, "read"):
        try:
            written = path.stat().st_mtime_ns
        except FileNotFoundError:
            yield None
            return
        # SQLite's locks need the log's files. Where there are none and we cannot make them, the main file
        # is the whole store, for as long as its owner leaves it alone.
        unlocked = not (os.access(folder, os.W_OK) or os.path.exists(f"{path}-wal"))
        with _connected(path, "mode=ro&immutable=1" if unlocked else "mode=ro") as connection:
            connection.execute("BEGIN")
            yield Database(connection)
        if unlocked and path.stat().st_mtime_ns != written:
            raise DecibanError(f"The read-only store {path} changed while it was being read. Try again.")


def _create(path: Path) -> None:
    """Readers see either no store or a whole one, and it is private from its first byte."""
    draft = path.with_suffix(".draft")
    for leftover in (*path.parent.glob(f"{draft.name}*"), *path.parent.glob(f"{path.name}-*")):
        leftover.unlink()
    draft.touch(0o600)
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.executescript(_SCHEMA)
    os.replace(draft, path)


@contextmanager
def writing(folder: Path) -> Iterator[Database]:
    """Wait for earlier writers. What the block does is on disk when it ends, or else has not happened."""
    path, queue = folder / FILE_NAME, folder / "writers.lock"
    with _explained(folder, "change"):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        queue.touch(0o600)
        with locked(queue):
            if not path.exists():
                _create(path)
            with _connected(path, "mode=rw") as connection:
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute("PRAGMA cache_size = -65536")
                connection.execute("BEGIN IMMEDIATE")
                yield Database(connection)
                connection.execute("COMMIT")

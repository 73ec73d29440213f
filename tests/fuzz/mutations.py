"""Ways to damage a file. Each takes its bytes and a random generator, and returns other bytes."""

import copy
import gzip
import io
import json
import re
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import safetensors.numpy

from deciban.classify import storage

NUMBERS = [
    *b"0 1 2 -1 -0 0.5 255 65536 1048576 2147483648 4000000000 18446744073709551616 1e308 1e-320".split(),
    *b"1e999 nan inf -inf NaN Infinity 1/0 200% 1_0 0x1 1,5 . 0000 9999 null true".split(),
    *"² ٣ ½ １".encode().split(),
    b"9" * 400,
    b"9" * 5000,
]
MARKS = [
    *(bytes([mark]) for mark in b"\0\t\n\r \"#$%&'()*,-/:;<=>?[\\]^`{|}\x1b\x7f\x80\xff"),
    *rb'"" [] {} \ud800 \u0000 &#0; &#x110000; &a *a <!-- /* // =?utf-8?b? ^.*$ [/] [bold'.split(),
    *(mark.encode() for mark in "\ufeff\u2028\u00a0İß退👍"),
    b"\r\n",
    b"\n\n",
    b"",
]
VALUES = [None, True, False, -1, 0, 1, 2, 0.5, 2**31, 2**63, 10**30, 1e-300, 1e99, 1e308, np.nan, np.inf]
VALUES += ["", " ", "x", "\ud800", "\0", "text", "number", "date", "counts", "ignored", "weekday", "default"]
VALUES += [[], [[]], [0], ["x"], {}, {"x": 1}]
_TOKEN = re.compile(rb"[\w.]+|.", re.S)


def _splice(parts, rng, strangers):
    """Drop, repeat, move or replace a run of the parts."""
    if not parts:
        return [rng.choice(strangers)]
    start = rng.randrange(len(parts))
    stop = start + rng.choice([1, 1, 1, 1, 2, 5, 30])
    run, other = parts[start:stop], rng.randrange(len(parts))
    new = rng.choice(
        [[], run * 2, [rng.choice(strangers)], [rng.choice(strangers), *run], parts[other : other + len(run)]]
    )
    if rng.random() < 0.03:
        new = new * min(rng.choice([30, 300, 3000]), 100_000 // (1 + sum(map(len, new))))
    return parts[:start] + new + (parts[stop:] if rng.random() < 0.97 else [])


def binary(data, rng):
    at = rng.randrange(len(data) + 1)
    edge = rng.choice([b"\0", b"\1", b"\x7f", b"\xff", b"\0" * 4, b"\xff" * 4, b"\xfe\xff\xff\xff\x07"])
    flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
    new = rng.choice([edge, flipped, flipped, rng.randbytes(1)])
    if rng.random() < 0.1:
        return b"".join(_splice([data[at : at + 4] for at in range(0, len(data), 4)], rng, [new]))
    return data[:at] + new + data[at + len(new) :]


def text(data, rng):
    """Mostly a token or a line at a time, so that the damage gets past the first check."""
    way, tokens = rng.random(), _TOKEN.findall(data)
    if way < 0.05 or not tokens:
        return binary(data, rng)
    if way < 0.06:
        return data.decode(errors="replace").encode(rng.choice(["utf-16", "utf-16-be", "cp1252"]), "replace")
    if way < 0.25:
        return b"".join(_splice(data.splitlines(keepends=True), rng, MARKS))
    if way < 0.6:
        return b"".join(_splice(tokens, rng, MARKS + NUMBERS))
    kind = re.compile(rb"\d" if way < 0.8 else rb"[A-Za-z]")
    if alike := [at for at, token in enumerate(tokens) if kind.match(token)]:
        tokens[rng.choice(alike)] = rng.choice([tokens[rng.choice(alike)], rng.choice(NUMBERS + MARKS)])
    return b"".join(tokens)


def gzipped(data, rng):
    """Damage to the packing, or to what is packed."""
    return binary(data, rng) if rng.random() < 0.7 else gzip.compress(text(data, rng), mtime=0)


def zipped(data, rng):
    """Damage to one member, under a right checksum."""
    if rng.random() < 0.1:
        return binary(data, rng)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        weights = [6 if re.search("sheet|Strings|content", name) else 1 for name in members]
        (name,) = rng.choices(list(members), weights)
    except Exception:  # an earlier round broke the archive itself
        return data
    return as_zip(members | {name: text(members[name], rng)})


def as_zip(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def _spoilt(value, rng):
    """JSON with one part dropped, repeated, or replaced."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return copy.deepcopy(rng.choice(VALUES))
    keys = list(value) if isinstance(value, dict) else range(len(value))
    (key,) = rng.choices(keys, [len(repr(value[key])) ** 0.5 for key in keys])
    way = rng.random()
    if way < 0.06:
        del value[key]
    elif way < 0.12:
        value[key] = copy.deepcopy(value[rng.choice(keys)])
    elif way < 0.16 and isinstance(value, list):
        value.insert(key, copy.deepcopy(value[key]))
    else:
        value[key] = _spoilt(value[key], rng)
    return value


def structure(data, rng):
    try:
        return json.dumps(_spoilt(json.loads(data), rng)).encode()
    except (ValueError, RecursionError):
        return text(data, rng)


@np.errstate(all="ignore")
def _spoilt_array(array, rng):
    way, flat = rng.random(), array.flatten()
    if way < 0.15 or not flat.size:
        return rng.choice([flat[1:], flat[::-1], flat[:0], flat[None], np.append(flat, flat[-1:])]).copy()
    if way < 0.3:
        return array.astype(rng.choice(["?", "i1", "u1", "i8", "u8", "f2", "f4", "f8"]))
    at, other = rng.randrange(flat.size), rng.randrange(flat.size)
    if way < 0.5:
        flat[at], flat[other] = flat[other], flat[at]
    elif way < 0.8:
        flat[at] = rng.choice([flat[at - 1], flat[other], np.array(rng.getrandbits(64)).astype(flat.dtype)])
    else:
        flat = flat if flat.dtype == np.uint64 else flat.astype(np.float64)
        extreme = rng.choice([0, -1, 1e-300, 1e99, 1e308, np.nan, np.inf])
        flat[rng.choice([at, slice(None)])] = np.array(extreme).astype(flat.dtype)
    return flat.reshape(array.shape)


def model(data, rng):
    """Damage to the description or an array, under a right checksum."""
    if rng.random() < 0.05:
        return text(data[:600], rng) + data[600:]
    try:
        arrays = dict(sorted(safetensors.numpy.load(data).items()))
    except Exception:  # an earlier round broke the file itself
        return data
    name = rng.choice([*arrays, *["description"] * 8])
    if name in ("description", "words") and name in arrays:
        arrays[name] = np.frombuffer(structure(arrays[name].tobytes(), rng), np.uint8)
    elif name in arrays:
        arrays[name] = _spoilt_array(arrays[name], rng)
    stamp = {"format": storage.FORMAT, "version": storage.VERSION, "sha256": storage._checksum(arrays)}
    return safetensors.numpy.save(arrays, {"deciban": json.dumps(stamp)})


def store(data, rng):
    """Damage to one cell of a mail store, which SQLite does not notice; or to its pages."""
    if rng.random() < 0.2:
        return binary(data, rng)
    cells = ["summary.json", "summary.json", "counts.entries", "messages.features", "messages.label"]
    table, column = rng.choice(cells).split(".")
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        try:
            connection.deserialize(data[:18] + b"\1\1" + data[20:])  # without a log, as memory must be
            row, cell = rng.choice(connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall())
            if isinstance(cell, str):
                cell = rng.choice([structure, text])(cell.encode(), rng).decode(errors="replace")
            else:
                cell = binary(cell, rng) if isinstance(cell, bytes) else rng.choice([0, 1, 2, -1, "x"])
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [cell, row])
            return connection.serialize()
        except Exception:  # an earlier round broke the pages
            return data

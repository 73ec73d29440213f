"""The model file: safetensors, so arrays and JSON only. docs/model-file.md describes it."""

import hashlib
import json
import math
import os
from dataclasses import asdict
from itertools import pairwise
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from deciban.classify.arrays import offsets
from deciban.classify.counts import Counts
from deciban.classify.layout import KINDS, ROLES, Aspect, Column, Field, Layout
from deciban.classify.model import Later, Model
from deciban.classify.policy import Threshold, policy_from_dict
from deciban.classify.soundness import LARGEST_COUNT, MALFORMED, in_order, read_weights, require
from deciban.classify.sources import COUNTS
from deciban.classify.tally import Tally
from deciban.classify.words import Words
from deciban.errors import DecibanError
from deciban.files import StrPath, atomic_path
from deciban.tables import CellType

FORMAT, VERSION = "classifier", 1
_STAMP = "deciban"  # the one key of the file's metadata

Arrays = dict[str, NDArray[Any]]


def _as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value, sort_keys=True, separators=(",", ":")).encode(), np.uint8)


def _narrowest(values: NDArray[Any]) -> NDArray[Any]:
    """Most counts are small whole numbers."""
    top = values.max(initial=0)
    if top < 2**32 and ((small := values.astype(np.min_scalar_type(int(top)))) == values).all():
        return small
    return values


def _joined(arrays: list[NDArray[Any]], empty: NDArray[Any]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate([empty, *arrays])


def _checksum(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def save_model(model: Model, path: StrPath) -> None:
    tally, weights = model.tally, model.weights
    keys, classes, values = (
        _joined([counts.arrays[at] for counts in tally.counts], empty)
        for at, empty in enumerate(Counts.blank().arrays)
    )
    description = {
        "layout": asdict(model.layout),
        "alpha": model.alpha,
        "classes": tally.classes,
        "pruned": tally.pruned,
        "weights": weights and {name: np.asarray(value).tolist() for name, value in asdict(weights).items()},
        "policy": model.policy and model.policy.to_dict(),
        "label": model.label,
        "weight": model.weight,
    }
    arrays: Arrays = {
        "description": _as_json(description),
        "words": _as_json(model.words.get()),
        "class_rows": tally.class_rows,
        "moments": np.ascontiguousarray(tally.moments),
        "sizes": np.array([len(counts) for counts in tally.counts], np.int64),
        "keys": keys,
        "classes": _narrowest(classes),
        "values": _narrowest(values),
    }
    stamp = json.dumps({"format": FORMAT, "version": VERSION, "sha256": _checksum(arrays)})
    with atomic_path(path) as scratch:
        try:
            save_file(arrays, scratch, {_STAMP: stamp})
        except SafetensorError as error:
            raise OSError(str(error)) from error


def looks_like_model(path: StrPath) -> bool:
    try:
        with open(path, "rb") as file:
            return f'"{_STAMP}"'.encode() in file.read(64)[8:]
    except OSError as error:
        raise DecibanError(f"Cannot read the model {os.fspath(path)}: {error.strerror}.") from None


def _read_arrays(path: StrPath) -> Arrays:
    name = os.fspath(path)
    if not looks_like_model(name):
        raise DecibanError(
            f"{name} is not a deciban model, or is cut off. Make one with: deciban train FILE -o MODEL. "
            "For a network, use: deciban network …"
        )
    try:
        with safe_open(name, "numpy") as opened:
            stamp = json.loads(opened.metadata()[_STAMP])
            if stamp["format"] != FORMAT or stamp["version"] > VERSION:
                raise DecibanError(
                    f"{name} was written by a newer deciban ({stamp['format']} format {stamp['version']}; "
                    f"this one reads {FORMAT} format {VERSION}). Upgrade deciban to use it."
                )
            arrays = {key: opened.get_tensor(key) for key in opened.keys()}  # noqa: SIM118
            if stamp["sha256"] != _checksum(arrays):
                raise ValueError("its checksum does not match")
    except DecibanError:
        raise
    except SafetensorError:
        raise _damaged(path, "it is cut off, or its table of contents is broken") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise _damaged(path, str(error)) from None
    return arrays


def _damaged(path: StrPath, cause: str) -> DecibanError:
    return DecibanError(f"The model {os.fspath(path)} is damaged: {cause}. Copy it again, or train it again.")


def _edges(values: Any) -> tuple[float, ...]:
    edges = np.array(values, np.float64)
    require(edges.ndim == 1 and np.isfinite(edges).all() and (np.diff(edges) > 0).all(), "bins")
    return tuple(edges.tolist())


def _layout(data: dict[str, Any]) -> Layout:
    columns = [
        Column(**c | {"spelling": c["spelling"] and CellType.from_dict(c["spelling"])})
        for c in data["columns"]
    ]
    fields = [
        Field(
            f["column"],
            f["aspect"],
            tuple(map(_edges, f["resolutions"])),
            _edges(f["pair_edges"]),
            tuple(f["pair_keys"]),
        )
        for f in data["fields"]
    ]
    layout = Layout(
        data["kind"], tuple(columns), data["named"], tuple(fields), tuple((a, b) for a, b in data["pairs"])
    )
    require(layout.kind in KINDS and layout.used and len(layout.roles) == len(columns), "columns")
    for column in columns:
        require(
            isinstance(column.name, str)
            and column.role in (*ROLES, "counts")
            and isinstance(column.width, int),
            "columns",
        )
        require(column.role != "counts" or (len(columns), column.name) == (1, COUNTS), "columns")
    for field in fields:
        roles = ("number", "date") if field.resolutions else ("category", "boolean")
        aspects = get_args(Aspect) if layout.roles[field.column] == "date" else ("",)
        require(layout.roles[field.column] in roles and field.aspect in aspects, "columns")
        require(np.array(field.pair_keys, np.uint64).ndim == 1, "pairs")
    for a, b in layout.pairs:
        require(0 <= a < b and 0 < fields[a].pair_levels * fields[b].pair_levels <= 10**5, "pairs")
    return layout


def _tally(arrays: Arrays, data: dict[str, Any], layout: Layout) -> Tally:
    require(all(arrays[name].dtype.kind in "iu" for name in ("sizes", "keys", "classes")), "counts")
    classes, sizes = tuple(data["classes"]), arrays["sizes"].astype(np.int64)
    require(
        all(isinstance(c, str | int | float) for c in classes) and list(classes) == sorted(set(classes)),
        "classes",
    )
    require(all(math.isfinite(label) for label in classes if isinstance(label, float)), "classes")
    floats = (arrays[name].astype(np.float64, copy=False) for name in ("values", "class_rows", "moments"))
    values, class_rows, moments = floats
    entries = Counts(arrays["keys"].astype(np.uint64, copy=False), arrays["classes"].astype(np.int32), values)
    require(sizes.shape == (len(layout.bags) + len(layout.fields) + len(layout.pairs),), "counts")
    require(
        (sizes >= 0).all() and all(array.shape == (sum(sizes.tolist()),) for array in entries.arrays),
        "counts",
    )
    require(entries.classes.min(initial=0) >= 0 and entries.classes.max(initial=-1) < len(classes), "counts")
    require(
        class_rows.shape == (len(classes),) and moments.shape == (3, len(layout.gaussians), len(classes)),
        "counts",
    )
    require(
        all(part.min(initial=1) > 0 and part.max(initial=1) < LARGEST_COUNT for part in (values, class_rows)),
        "counts",
    )
    require(np.isfinite(moments).all() and (moments[[0, 2]] >= 0).all(), "counts")
    require((moments[0] < LARGEST_COUNT).all(), "counts")
    bounds = offsets(sizes)
    parts = [entries[start:stop] for start, stop in pairwise(bounds)]
    require(all(map(in_order, parts)), "counts")
    bags, fields = len(layout.bags), len(layout.bags) + len(layout.fields)
    counts = tuple(parts[:bags]), tuple(parts[bags:fields]), tuple(parts[fields:])
    return Tally(classes, class_rows, *counts, moments, bool(data["pruned"]))


def _words(stored: bytes, layout: Layout, path: StrPath) -> Words:
    try:
        data = json.loads(stored)
        names = [column.name for column in layout.used if column.role in ("text", "category", "boolean")]
        return {name: {word: int(rows) for word, rows in data[name].items()} for name in names}
    except MALFORMED:
        raise _damaged(path, "its words make no sense") from None


def load_model(path: StrPath) -> Model:
    arrays = _read_arrays(path)
    try:
        data, words = json.loads(arrays["description"].tobytes()), arrays["words"].tobytes()
        json.dumps(data, ensure_ascii=False).encode()  # half a surrogate pair is no text
        layout, alpha = _layout(data["layout"]), float(data["alpha"])
        tally = _tally(arrays, data, layout)
        weights = (
            read_weights(data["weights"], layout, len(tally.classes)) if layout.kind == "default" else None
        )
        require(not weights or tally.class_rows.sum() < weights.unit * LARGEST_COUNT, "weights")
        policy = policy_from_dict(data["policy"]) if data["policy"] else None
        if isinstance(policy, Threshold):
            optional = [figure for figure in (policy.threshold, policy.accuracy) if figure is not None]
            figures = policy.min_accuracy, policy.share_decided, *optional
            require(all(0 <= figure <= 1 + 1e-9 for figure in figures), "thresholds")
        columns = data["label"], data["weight"]
        require(
            0 <= alpha < LARGEST_COUNT and all(isinstance(name, str | None) for name in columns), "settings"
        )
        return Model(
            layout, alpha, tally, weights, Later(lambda: _words(words, layout, path)), policy, *columns
        )
    except MALFORMED as error:
        raise _damaged(
            path, str(error) if type(error) is ValueError else "its description makes no sense"
        ) from None

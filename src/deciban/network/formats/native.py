"""Our own YAML: the mapping that `Network` takes, under `variables`."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from deciban.errors import DecibanError
from deciban.network.formats.renaming import unchanged
from deciban.network.formats.text import decode
from deciban.network.nodes import Node, check_distinct, fault
from deciban.network.spec import mapping, read_spec

VERSION = "1"
_DEEPEST = 20
variable_name = state_name = unchanged


class _Located(dict[str, Any]):
    line = 0


def _build(event: Any, events: Iterator[Any], anchors: dict[str, Any], depth: int = 0) -> Any:
    """Lists, text and mappings that know their line. Nothing is typed: `yes` and `007` stay text."""
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise fault(f"*{event.anchor} refers to nothing above it.", line)
        return anchors[str(event.anchor)]
    if depth > _DEEPEST:
        raise fault(f"This is nested more than {_DEEPEST} deep.", line)
    value: Any
    if isinstance(event, yaml.ScalarEvent):
        value = event.value
    else:
        inside = itertools.takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), events)
        value = items = [_build(child, events, anchors, depth + 1) for child in inside]
        if isinstance(event, yaml.MappingStartEvent):
            if not all(isinstance(key, str) for key in items[::2]):
                raise fault("A key must be a name.", line)
            check_distinct(items[::2], "these keys", line)
            value = _Located(zip(items[::2], items[1::2], strict=True))
            value.line = line
    if event.anchor:
        anchors[event.anchor] = value
    return value


def parse(data: bytes) -> Any:
    """The file's one document."""
    events = yaml.parse(decode(data), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        documents = [_build(event, events, {}) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise fault(
            f"This is not YAML: {getattr(error, 'problem', error)}.", mark.line + 1 if mark else 0
        ) from None
    if len(documents) != 1:
        raise DecibanError(f"It holds {len(documents)} YAML documents. A network is one.")
    return documents[0]


def read(data: bytes, notes: list[str]) -> list[Node]:
    document = mapping(parse(data), "the file")
    if document.get("version", VERSION) != VERSION:
        raise DecibanError(f"Its version is not {VERSION}. A newer deciban may read it.")
    if "transitions" in document:
        from deciban.network.temporal.spec import read_document as read_dynamic

        return read_dynamic(document)
    if "decisions" in document or "utilities" in document:
        from deciban.network.decisions.spec import read_document as read_diagram

        return read_diagram(document)
    mapping(document, "the file", ("version", "variables", "decisions", "utilities", "transitions"))
    return read_spec(mapping(document.get("variables"), "`variables`"))


def _quoted(name: str) -> str:
    if re.fullmatch(r"\w+([ .-]\w+)*", name):
        return name
    escaped = json.dumps(name, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in escaped)


def _pairs(keys: Sequence[str], values: Sequence[object]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in zip(keys, values, strict=True)) + "}"


def write(nodes: Sequence[Node]) -> Iterator[str]:
    yield f"version: {VERSION}\nvariables:"
    yield from definitions(nodes, {node.name: node.states for node in nodes})


def definitions(nodes: Sequence[Node], states: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """The lines of one section. `states` also covers parents that are defined in another."""
    states = {name: [_quoted(state) for state in own] for name, own in states.items()}
    for node in nodes:
        own, parents = states[node.name], [_quoted(parent) for parent in node.parents]
        yield f"  {_quoted(node.name)}:"
        weights = (
            [math.nan] * node.table[..., 0].size if node.weights is None else node.weights.ravel().tolist()
        )
        if not parents:
            yield f"    probabilities: {_pairs(own, node.table.tolist())}"
            if not math.isnan(weights[0]):
                yield f"    weight: {weights[0]}"
            continue
        yield f"    states: [{', '.join(own)}]\n    parents: [{', '.join(parents)}]\n    rows:"
        cases = itertools.product(*(states[parent] for parent in node.parents))
        for case, row, weight in zip(cases, node.table.reshape(-1, len(own)).tolist(), weights, strict=True):
            rest = "" if math.isnan(weight) else f", weight: {weight}"
            yield f"      - {{when: {_pairs(parents, case)}, then: {_pairs(own, row)}{rest}}}"

"""The Bayesian Interchange Format, version 0.15."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from deciban.network.formats.renaming import identifier
from deciban.network.formats.text import Scanner, decode, note_unkept, numbers, rows_of
from deciban.network.names import find
from deciban.network.nodes import Node, check_distinct, fault, row_name, table_shape

_KEYWORDS = {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
variable_name = identifier(_KEYWORDS)

# A row's parent states, or "table" or "default"; its numbers; its line.
_Entry = tuple[tuple[str, ...] | str, list[str], int]


# The usual spellings, without quotes or properties. Anything else is read token by token.
_LIST = r'[^"{}();|]*+'
_VARIABLE = re.compile(
    rf'\s+([^\s"{{}}(),;|]+)\s*{{\s*type\s+discrete\s*\[\s*(\d+)\s*]\s*{{({_LIST})}};\s*}}'
)
_FAMILY = re.compile(rf"\s*\(({_LIST})(?:\|({_LIST}))?\)\s*{{")
_ROWS = re.compile(rf"(?:\s*+\({_LIST}\)[^;()]*+;)++")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def state_name(name: str, place: int) -> str:
    return name if name.isascii() and name.isdigit() else variable_name(name, place)


def _statements(scanner: Scanner, unkept: set[str]) -> Iterator[str]:
    """The first token of each statement in a block, other than properties."""
    while (token := scanner.take()) != "}":
        if token == "property":
            scanner.until(";")
            unkept.add(token)
        elif token != ";":
            yield token


def _counted(scanner: Scanner, declared: str, states: Sequence[str]) -> tuple[str, ...]:
    if declared != f"discrete[{len(states)}]":
        raise scanner.unexpected(declared, f"'discrete [{len(states)}]', for the states listed")
    return tuple(states)


def _states(scanner: Scanner, unkept: set[str]) -> tuple[str, ...]:
    states: tuple[str, ...] = ()
    for token in _statements(scanner, unkept):
        if token != "type" or states:
            raise scanner.unexpected(token, "one 'type discrete'")
        states = _counted(scanner, "".join(scanner.until("{")), scanner.names(scanner.until("}")))
    return states


def _entries(scanner: Scanner, unkept: set[str]) -> Iterator[_Entry]:
    line = scanner.line
    if usual := scanner.match(_ROWS):
        for row in usual[0].replace(",", " ").split(";")[:-1]:
            space, _, rest = row.partition("(")
            key, _, values = rest.partition(")")
            yield tuple(key.split()), values.split(), line + space.count("\n")
            line += row.count("\n")
    for token in _statements(scanner, unkept):
        line = scanner.line
        if token not in ("(", "table", "default"):
            raise scanner.unexpected(token, "a row, 'table' or 'default'")
        yield scanner.names(scanner.until(")")) if token == "(" else token, _words(scanner.raw(";")), line


def _node(
    family: Sequence[str], entries: list[_Entry], states: Mapping[str, tuple[str, ...]], line: int
) -> Node:
    name, parents = family[0], tuple(family[1:])
    shape = table_shape(name, parents, states, line)
    count = math.prod(shape[:-1])
    if len(entries) == count and all(len(entry[1]) == shape[-1] for entry in entries):
        by_key = {entry[0]: entry for entry in entries}
        cases = itertools.product(*[states[parent] for parent in parents]) if parents else ["table"]
        rows = [by_key[case] for case in cases if case in by_key]
        if len(rows) == count:  # the usual table: each row once, spelt as declared
            values = numbers([word for entry in rows for word in entry[1]], line)
            return Node(name, states[name], parents, values, "chance", line, [entry[2] for entry in rows])
    codes = [{state: code for code, state in enumerate(states[parent])} for parent in parents]
    table, lines = np.zeros((count, shape[-1])), np.zeros(count, int)
    for key, words, at in sorted(entries, key=lambda entry: entry[0] == "default"):
        values = numbers(words, at)
        wanted = table.size if key == "table" else shape[-1]
        if len(values) != wanted or (isinstance(key, tuple) and len(key) != len(parents)):
            raise fault(f"An entry of {name!r} needs {len(parents)} parent states and {wanted} numbers.", at)
        if key == "default":
            if sum(entry[0] == key for entry in entries) > 1:
                raise fault(f"{name!r} has two `default` rows. Remove one.", at)
            table[lines == 0], lines[lines == 0] = values, at
            continue
        row = 0
        for parent, known, state in zip(parents, codes, () if key == "table" else key, strict=False):
            if state not in known:
                known[state] = find(state, states[parent], "state", f"of {parent!r}, on line {at}")
            row = row * len(states[parent]) + known[state]
        if lines.any() if key == "table" else lines[row]:
            raise fault(f"{row_name(name, parents, states, row)} has two rows. Remove one.", at)
        if key == "table":  # here the variable's own state changes slowest
            table[:], lines[:] = values.reshape(shape[-1], count).T, at
        else:
            table[row], lines[row] = values, at
    if not lines.all():
        raise fault(f"{row_name(name, parents, states, int(lines.argmin()))} has no row. Add one.", line)
    return Node(name, states[name], parents, table.ravel(), "chance", line, lines.tolist())


def read(data: bytes, notes: list[str]) -> list[Node]:
    scanner = Scanner(decode(data), r"//.*|/\*[\s\S]*?(?:\*/|\Z)", "{}(),;|")
    declared, blocks, unkept = [], [], set[str]()
    while token := scanner.take():
        line = scanner.line
        if token not in ("network", "variable", "probability"):
            raise scanner.unexpected(token, "'network', 'variable' or 'probability'")
        if token == "variable" and (usual := scanner.match(_VARIABLE)):
            declared.append((usual[1], _counted(scanner, f"discrete[{usual[2]}]", _words(usual[3])), line))
            continue
        usual = scanner.match(_FAMILY)
        names = _words(" ".join(usual.groups(""))) if usual else scanner.names(scanner.until("{"))
        if token == "network":
            for other in _statements(scanner, unkept):
                raise scanner.unexpected(other, "a property")
        elif not names or (token == "variable" and len(names) > 1):
            raise scanner.unexpected(" ".join(names) or "{", "a variable's name")
        elif token == "variable":
            declared.append((names[0], _states(scanner, unkept), line))
        else:
            blocks.append((names, list(_entries(scanner, unkept)), line))
    note_unkept(notes, unkept)
    check_distinct((block[0][0] for block in blocks), "the tables")
    states = {name: own for name, own, _ in declared}
    nodes = {family[0]: _node(family, entries, states, line) for family, entries, line in blocks}
    for name, _, line in declared:
        if name not in nodes:
            raise fault(f"{name!r} has no probabilities. Add its table.", line)
    return [nodes[name] for name, _, _ in declared]


def write(nodes: Sequence[Node]) -> Iterator[str]:
    states = {node.name: node.states for node in nodes}
    yield "network unknown {\n}"
    for node in nodes:
        yield f"variable {node.name} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(node.states)} }};\n}}"
    for node in nodes:
        yield f"probability ( {node.name}{' | ' if node.parents else ''}{', '.join(node.parents)} ) {{"
        cases = itertools.product(*(states[parent] for parent in node.parents))
        for case, row in zip(cases, rows_of(node, ", "), strict=True):
            yield f"  ({', '.join(case)}) {row};" if case else f"  table {row};"
        yield "}"

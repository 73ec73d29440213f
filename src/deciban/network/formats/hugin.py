"""Hugin's NET language, for discrete nodes with tables."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from deciban.errors import unknown_name
from deciban.network.formats.renaming import identifier
from deciban.network.formats.text import Scanner, decode, note_unkept, numbers, rows_of
from deciban.network.nodes import ROW_TOLERANCE, Floats, Kind, Node, fault

variable_name = identifier({"net", "node", "potential", "data", "states", "discrete", "decision", "utility"})
_KINDS: dict[str, Kind] = {"node": "chance", "decision": "decision", "utility": "utility"}


def state_name(name: str, place: int) -> str:
    return re.sub(r'["\\\x00-\x1f]', "_", name)


def _attributes(scanner: Scanner) -> dict[str, tuple[list[str], list[int]]]:
    """Each attribute's tokens; for `data`, with the line of each."""
    found = {}
    while (key := scanner.take()) != "}":
        scanner.expect("=")
        first = scanner.line
        if key in found:
            raise fault(f"{key!r} is given twice. Remove one.", first)
        if key == "data":
            lines = [line.split() for line in re.sub("[()]", " ", scanner.raw(";")).split("\n")]
            places = [first + at for at, line in enumerate(lines) for _ in line]
            found[key] = [word for line in lines for word in line], places
        else:
            found[key] = scanner.until(";"), []
    return found


def _rows(node: Node) -> Floats:
    """A chance node's rows; none if its numbers do not fill them, which is refused later."""
    if node.kind != "chance" or not node.states or node.table.size % len(node.states):
        return np.empty((0, 1))
    return node.table.reshape(-1, len(node.states))


def _mostly_percentages(sums: Floats) -> bool:
    return 2 * int(np.count_nonzero(abs(sums / 100 - 1) <= ROW_TOLERANCE)) >= len(sums) > 0


def _scaled(nodes: list[Node], notes: list[str]) -> Iterator[Node]:
    """Hugin takes rows as weights. Only whole tables are scaled, so that a mistyped row stands out."""
    all_sums = [_rows(node).sum(axis=1) for node in nodes]
    in_percent = _mostly_percentages(np.concatenate([np.empty(0), *all_sums]))
    for node, sums in zip(nodes, all_sums, strict=True):
        are_counts = len(sums) > 0 and (sums > 1).all() and (node.table % 1 == 0).all()
        is_unfilled = (node.table == 1).all()  # as Hugin starts a table
        if _mostly_percentages(sums) or (in_percent and are_counts and not is_unfilled):
            notes.append(f"Rows of {node.name!r} are percentages, and were divided by 100.")
            yield node._replace(table=node.table / 100)
        elif are_counts:
            notes.append(f"Rows of {node.name!r} are counts, and were divided by their sums.")
            yield node._replace(table=(_rows(node) / sums[:, None]).ravel())
        else:
            yield node


def read(data: bytes, notes: list[str]) -> list[Node]:
    scanner = Scanner(decode(data), "%.*", "{}()=;|,")
    nodes, potentials, unkept = [], {}, set[str]()
    while token := scanner.take():
        token, line = scanner.take() if token == "discrete" else token, scanner.line
        if token not in ("net", "potential", *_KINDS):
            raise scanner.unexpected(token, "'net', a discrete 'node' or a 'potential'")
        header = scanner.until("{")
        names, attributes = scanner.names(header), _attributes(scanner)
        unkept |= {"HR_…" if key.startswith("HR_") else key for key in attributes} - {"states", "data"}
        if token == "net":
            continue
        if len(scanner.names(header[: header.index("|")] if "|" in header else header)) != 1:
            raise scanner.unexpected(" ".join(header) or "{", "one variable's name")
        if token in _KINDS:
            states = scanner.names(attributes.get("states", ([], []))[0])
            nodes.append(Node(names[0], states, (), np.empty(0), _KINDS[token], line))
        elif names[0] in potentials:
            raise fault(f"{names[0]!r} has two potentials. Remove one.", line)
        elif "model_data" in attributes and "data" not in attributes:
            raise fault(f"{names[0]!r} is defined by expressions. Save it from Hugin with its table.", line)
        else:
            potentials[names[0]] = (names[1:], *attributes.get("data", ([], [])), line)
    note_unkept(notes, unkept)
    for place, node in enumerate(nodes):
        parents, words, lines, line = potentials.pop(node.name, ((), [], [], node.line))
        table, row_lines = numbers(words, line), lines[:: len(node.states) or 1]
        nodes[place] = node._replace(parents=parents, table=table, line=line, row_lines=row_lines)
    for name, (*_, line) in potentials.items():
        raise fault(unknown_name("node", name, [node.name for node in nodes]), line)
    with np.errstate(all="ignore"):
        return list(_scaled(nodes, notes))


def write(nodes: Sequence[Node]) -> Iterator[str]:
    yield "net\n{\n}"
    for node in nodes:
        states = " ".join(f'"{state}"' for state in node.states)
        yield f"\nnode {node.name}\n{{\n    states = ({states});\n}}"
    for node in nodes:
        parts = [f"({row})" for row in rows_of(node)]
        for size in reversed(node.table.shape[:-1]):
            parts = [
                "(" + "\n        ".join(parts[at : at + size]) + ")" for at in range(0, len(parts), size)
            ]
        yield f"\npotential ({node.name}{' | ' if node.parents else ''}{' '.join(node.parents)})"
        yield f"{{\n    data = {parts[0]};\n}}"

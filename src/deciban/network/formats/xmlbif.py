"""The XML Bayesian Interchange Format, version 0.3."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from xml.etree.ElementTree import Element

import numpy as np

from deciban.errors import DecibanError, unknown_name
from deciban.network.formats.text import note_unkept, numbers, parse_xml, rows_of
from deciban.network.nodes import Kind, Node, fault

_KINDS: dict[str, Kind] = {
    "nature": "chance",
    "chance": "chance",
    "decision": "decision",
    "utility": "utility",
}


def variable_name(name: str, place: int) -> str:
    return re.sub(r"[\x00-\x1f\ufffe\uffff]", "_", " ".join(name.split())) or "_"


state_name = variable_name


def _texts(element: Element, *tags: str) -> tuple[str, ...]:
    return tuple((child.text or "").strip() for child in element if child.tag in tags)


def read(data: bytes, notes: list[str]) -> list[Node]:
    root, lines = parse_xml(data)
    if root.tag != "bif" or [child.tag for child in root] != ["network"]:
        raise DecibanError("It is not XMLBIF, which has one <NETWORK> inside <BIF>.")
    nodes = []
    for element in root[0].findall("variable"):
        kind, names = element.get("type", "nature").lower(), _texts(element, "name")
        if kind not in _KINDS or len(names) != 1:
            raise fault("A <VARIABLE> needs one <NAME>, and the TYPE nature.", lines[element])
        states = () if kind == "utility" else _texts(element, "outcome", "value")
        nodes.append(Node(names[0], states, (), np.empty(0), _KINDS[kind], lines[element]))
    waiting = {node.name: place for place, node in enumerate(nodes)}
    decisions = {name: place for name, place in waiting.items() if nodes[place].kind == "decision"}
    for element in root[0]:
        if element.tag in ("definition", "probability"):
            name, line = " ".join(_texts(element, "for")), lines[element]
            if name not in waiting and name in decisions:  # its arcs may come in several parts
                more = (*nodes[decisions[name]].parents, *_texts(element, "given"))
                nodes[decisions[name]] = nodes[decisions[name]]._replace(parents=tuple(dict.fromkeys(more)))
                continue
            if name not in waiting:
                raise fault(unknown_name("variable", name, waiting, "that still needs a table"), line)
            place, words, word_lines = waiting.pop(name), [], []
            for table in element.findall("table"):
                for at, text in enumerate((table.text or "").split("\n"), lines[table]):
                    words += text.split()
                    word_lines += [at] * len(text.split())
            nodes[place] = nodes[place]._replace(
                parents=_texts(element, "given"),
                table=numbers(words, line),
                line=line,
                row_lines=word_lines[:: len(nodes[place].states) or 1],
            )
        elif element.tag not in ("variable", "name", "property"):
            raise fault(f"XMLBIF has no <{element.tag.upper()}> in a network.", lines[element])
    note_unkept(notes, (element.tag for element in root.iter("property") if element.text))
    return nodes


def write(nodes: Sequence[Node]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    for node in nodes:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(node.name, False)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state, False)}</OUTCOME>" for state in node.states)
        yield "</VARIABLE>"
    for node in nodes:
        yield f"<DEFINITION>\n  <FOR>{escape(node.name, False)}</FOR>"
        yield from (f"  <GIVEN>{escape(parent, False)}</GIVEN>" for parent in node.parents)
        yield "  <TABLE>"
        yield from (f"    {row}" for row in rows_of(node))
        yield "  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"

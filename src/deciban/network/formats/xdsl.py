"""GeNIe's XDSL, with tables, deterministic nodes and noisy-MAX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from deciban.errors import DecibanError
from deciban.network.formats.renaming import identifier
from deciban.network.formats.text import from_pyagrum, note_unkept, numbers, parse_xml, rows_of
from deciban.network.names import find
from deciban.network.nodes import Floats, Kind, Node, fault, noisy_max, parents_first, table_shape

variable_name = state_name = identifier()
_KINDS: dict[str, Kind] = {"cpt": "chance", "deterministic": "chance", "noisymax": "chance"}
_KINDS |= {"decision": "decision", "utility": "utility", "mau": "utility"}
_READ = {"state", "parents", "probabilities", "resultingstates", "strengths", "parameters", "utilities"}
_LAST_KNOWN_AGRUM = [3, 3, 1]


def _words(element: Element, tag: str) -> list[str]:
    return element.findtext(tag, "").split()


def _noisy(element: Element, shape: tuple[int, ...], line: int) -> Floats:
    """Each parent's rows come in the order of `strengths`, then the leak. The last state is "none"."""
    strengths = numbers(_words(element, "strengths"), line)
    parameters = numbers(_words(element, "parameters"), line)
    orders = np.split(strengths, np.cumsum(shape[:-1], dtype=int))
    is_whole = [sorted(order) for order in orders] == [list(range(size)) for size in (*shape[:-1], 0)]
    if (
        not is_whole
        or len(parameters) != (len(strengths) + 1) * shape[-1]
        or not (abs(parameters) <= 1).all()
    ):
        raise fault(f"The strengths and parameters of {element.get('id')!r} do not fit its parents.", line)
    *blocks, leak = np.split(parameters.reshape(-1, shape[-1])[:, ::-1], np.cumsum(shape[:-1], dtype=int))
    causes = [block[np.argsort(order)] for block, order in zip(blocks, orders, strict=False)]
    return noisy_max(leak[0], causes)[..., ::-1]


def _node(element: Element, states: Mapping[str, tuple[str, ...]], line: int) -> Node:
    name, parents = element.get("id", ""), tuple(_words(element, "parents"))
    if element.tag not in _KINDS or not name:
        raise fault(
            f"<{element.tag} id={name!r}> cannot be read. In GeNIe, make it a general chance node.", line
        )
    if element.tag == "noisymax":
        table = _noisy(element, table_shape(name, parents, states, line), line)
    elif element.tag == "deterministic":
        where = f"of {name!r}, on line {line}"
        results = [find(word, states[name], "state", where) for word in _words(element, "resultingstates")]
        size = table_shape(name, parents, states, line)[-1]
        table = np.equal.outer(results, np.arange(size)).ravel().astype(np.float64)
    else:
        tag = {"utility": "utilities", "mau": "weights"}.get(element.tag, "probabilities")
        table = numbers(_words(element, tag), line)
    return Node(name, states[name], parents, table, _KINDS[element.tag], line)


def read(data: bytes, notes: list[str]) -> list[Node]:
    root, lines = parse_xml(data)
    if root.tag != "smile" or len(root.findall("nodes")) != 1:
        raise DecibanError("It is not XDSL, which has <nodes> inside <smile>.")
    if root.find("dynamic") is not None:
        raise DecibanError("It is a dynamic network. Unroll it in GeNIe first.")
    elements = root.findall("nodes/*")
    states = {
        element.get("id", ""): tuple(state.get("id", "") for state in element.findall("state"))
        for element in elements
    }
    tags = {element.tag for element in (*root, *root.findall("nodes/*/*"))}
    note_unkept(notes, tags - _READ - {"nodes"})
    nodes = [_node(element, states, lines[element]) for element in elements]
    writer = next((genie.get("app", "") for genie in root.iterfind("extensions/genie")), "")
    if not writer.startswith("aGrUM"):
        return nodes
    version = list(map(int, re.findall(r"\d{1,9}", writer)))[:3]
    if version > _LAST_KNOWN_AGRUM and any(len(node.parents) > 1 for node in nodes):
        raise DecibanError(
            f"{writer} wrote it. Earlier versions order tables against the format, and this one's order is "
            "not known. Save it from pyAgrum as BIF."
        )
    return from_pyagrum(nodes, notes)


def write(nodes: Sequence[Node]) -> Iterator[str]:
    by_name = {node.name: node for node in nodes}
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="network" numsamples="10000">'
    yield "  <nodes>"
    for node in (by_name[name] for name in parents_first(nodes)):  # as GeNIe requires
        yield f'    <cpt id="{node.name}">'
        yield from (f'      <state id="{state}" />' for state in node.states)
        if len(node.parents) > 1:
            # XML parsers skip this processing instruction. pyAgrum's ends it at the first ">", and so
            # finds the parents in the order that it needs, the fastest first.
            yield f"      <?for-pyagrum ><parents>{' '.join(node.parents[::-1])}</parents><??>"
        if node.parents:
            yield f"      <parents>{' '.join(node.parents)}</parents>"
        yield f"      <probabilities>{' '.join(rows_of(node))}</probabilities>\n    </cpt>"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" name="network">'
    for place, node in enumerate(nodes):
        left, top = 20 + 160 * (place % 8), 20 + 80 * (place // 8)
        yield f'      <node id="{node.name}"><name>{node.name}</name><interior color="e5f6f7" />'
        yield '        <outline color="000080" /><font color="000000" name="Arial" size="8" />'
        yield f"        <position>{left} {top} {left + 120} {top + 40}</position></node>"
    yield "    </genie>\n  </extensions>\n</smile>"

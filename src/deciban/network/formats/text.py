"""What the formats share: a scanner that knows its line, numbers, and XML with line numbers."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.network.nodes import Floats, Node, fault
from deciban.tables.streams import detect_encoding, is_plain

QUOTED = r'"(?:[^"\\]|\\.)*+"'


def decode(data: bytes) -> str:
    text = data.decode("ascii" if is_plain(data) else detect_encoding(data, "It"), errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def numbers(words: Iterable[str], line: int) -> Floats:
    try:
        return np.array(list(map(float, words)))
    except ValueError as error:
        raise fault(f"{str(error).partition(': ')[2][:60]} stands where a number should.", line) from None


def rows_of(node: Node, separator: str = " ") -> Iterator[str]:
    """Each row of the table, in digits that read back exactly."""
    return (separator.join(map(repr, row)) for row in node.table.reshape(-1, len(node.states)).tolist())


def note_unkept(notes: list[str], names: Iterable[str]) -> None:
    if unkept := sorted(set(names)):
        notes.append(f"Not kept, as they do not affect the probabilities: {listing(unkept)}.")


def from_pyagrum(nodes: list[Node], notes: list[str]) -> list[Node]:
    """Nodes whose flat tables have the first parent fastest, as in pyAgrum's XDSL and UAI."""
    if any(len(node.parents) > 1 for node in nodes):
        notes.append("pyAgrum wrote this file, so its tables were read with the first parent fastest.")
    return [node._replace(parents=node.parents[::-1]) for node in nodes]


class Scanner:
    """Reads words, quoted strings and single `marks`, with comments blanked out."""

    def __init__(self, text: str, comment: str, marks: str) -> None:
        def blank(found: re.Match[str]) -> str:
            return found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n")

        # An unclosed string is passed over too, or it would be scanned again from each mark in it.
        self.text = re.sub(f"{QUOTED}?|{comment}", blank, text) if re.search(comment, text) else text
        self.marks = set(marks)
        self._token = re.compile(rf'\s*({QUOTED}|[^\s"{re.escape(marks)}]+|\S|)')
        self.at, self.line = 0, 1

    def _advance(self, end: int) -> None:
        self.line += self.text.count("\n", self.at, end)
        self.at = end

    def take(self) -> str:
        """The next token, or nothing at the end."""
        found: Any = self._token.match(self.text, self.at)
        self._advance(found.end())
        return str(found[1])

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Pass over a whole phrase, if it comes next: far quicker than its tokens one by one."""
        if found := pattern.match(self.text, self.at):
            self._advance(found.end())
        return found

    def unexpected(self, token: str, wanted: str) -> DecibanError:
        return fault(f"Expected {wanted}, but found {repr(token[:40]) if token else 'the end'}.", self.line)

    def expect(self, wanted: str) -> None:
        if (token := self.take()) != wanted:
            raise self.unexpected(token, repr(wanted))

    def until(self, end: str) -> list[str]:
        """The tokens before `end`, which is passed over."""
        tokens = []
        while (token := self.take()) != end:
            if token in ("", "{", "}", ";", '"'):
                raise self.unexpected(token, repr(end))
            tokens.append(token)
        return tokens

    def raw(self, end: str) -> str:
        """The text before `end`: quicker than tokens, for long runs of numbers."""
        stop = self.text.find(end, self.at)
        if stop < 0:
            raise self.unexpected("", repr(end))
        text = self.text[self.at : stop]
        self._advance(stop + 1)
        return text

    def names(self, tokens: Iterable[str]) -> tuple[str, ...]:
        """The tokens that are not marks, without their quotes."""
        return tuple(
            [
                re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token[0] == '"' else token
                for token in tokens
                if token not in self.marks
            ]
        )


def parse_xml(data: bytes) -> tuple[Element, dict[Element, int]]:
    """The root, and each element's line."""
    from defusedxml.ElementTree import DefusedXMLParser

    lines = {}

    def element(tag: str, attributes: dict[str, str]) -> Element:
        made = Element(tag.lower(), {key.lower(): value for key, value in attributes.items()})
        lines[made] = parser.parser.CurrentLineNumber
        return made

    parser: Any = DefusedXMLParser(target=TreeBuilder(element_factory=element))
    try:
        parser.feed(decode(data).lstrip(" "))
        return parser.close(), lines
    except (ParseError, ValueError, LookupError) as error:
        raise DecibanError(f"It is not XML that can be read: {error}.") from None

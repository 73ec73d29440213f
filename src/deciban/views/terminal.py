"""Blocks as terminal text."""

import io
from collections.abc import Sequence

import rich.table
import rich.text
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style

from deciban.views.records import Bar, Block, Cell, Facts, Table, Text

_BAR_WIDTH = 16
_LONG = 20  # rows
_EIGHTHS = " ▏▎▍▌▋▊▉"
_TONES = {"plain": "", "headline": "bold", "note": "dim", "warning": "yellow"}
_WIDTH_OFF_TERMINAL = 120
# Control characters in users' text could otherwise drive the terminal.
_HARMLESS = {code: " " if chr(code).isspace() else "�" for code in (*range(32), *range(127, 160))}


def harmless(text: str) -> str:
    """The text on one line, without control characters."""
    return text.translate(_HARMLESS)


def _styled(cell: Cell, style: str = "") -> tuple[str, str]:
    if not isinstance(cell, Bar):
        return harmless(cell), style
    whole, eighths = divmod(round(min(1.0, abs(cell.share)) * _BAR_WIDTH * 8), 8)
    if cell.share < 0:
        return ("░" * (whole + (eighths >= 4))).ljust(_BAR_WIDTH), "red"
    return ("█" * whole + _EIGHTHS[eighths].strip()).ljust(_BAR_WIDTH), "cyan"


def _cell(cell: Cell, style: str = "") -> rich.text.Text:
    return rich.text.Text(*_styled(cell, style), justify="left" if isinstance(cell, Bar) else None)


def _unwrapped(table: Table, room: int) -> Segments | None:
    """The table, if no cell needs wrapping. For long ones: rich's own layout takes a millisecond a row."""
    rows = [[_styled(name, "dim") for name in table.columns]] if any(table.columns) else []
    rows += [list(map(_styled, row)) for row in table.rows]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > room:
        return None
    segments = []
    for row in rows:
        for index, (text, style) in enumerate(row):
            gap, margin = " " * (widths[index] - cell_len(text)), "  " if index else ""
            padded = text + gap if table.is_left(index) else gap + text
            segments.append(Segment(margin + padded, Style.parse(style)))
        segments.append(Segment.line())
    return Segments(segments)


def _wrapped(block: Table) -> rich.table.Table:
    table = rich.table.Table(box=None, pad_edge=False, header_style="dim", show_header=any(block.columns))
    for index, name in enumerate(block.columns):
        table.add_column(_cell(name), justify="left" if block.is_left(index) else "right", overflow="fold")
    for row in block.rows:
        table.add_row(*map(_cell, row))
    return table


def _renderable(block: Block, room: int) -> RenderableType:
    if isinstance(block, Text):
        return _cell(block.text, _TONES[block.tone])
    if isinstance(block, Facts):
        grid = rich.table.Table.grid(padding=(0, 2))
        grid.add_column(style="dim")
        grid.add_column(overflow="fold")
        for name, value in block.facts:
            grid.add_row(_cell(name), _cell(value))
        return grid
    table = (len(block.rows) > _LONG and _unwrapped(block, room)) or _wrapped(block)
    return rich.console.Group(_cell(block.title, "bold"), table) if block.title else table


def _print(blocks: Sequence[Block], console: Console) -> None:
    for index, block in enumerate(blocks):
        if index:
            console.print()
        console.print(_renderable(block, console.width))


def to_text(blocks: Sequence[Block]) -> str:
    """The blocks as uncoloured text."""
    page = io.StringIO()
    _print(blocks, Console(file=page, width=_WIDTH_OFF_TERMINAL, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def print_blocks(blocks: Sequence[Block]) -> None:
    """Print to standard output: in colour and fitted to the window where that is a terminal."""
    console = Console()
    if console.is_terminal:
        _print(blocks, console)
    else:
        print(to_text(blocks))

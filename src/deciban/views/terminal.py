"""Blocks as terminal text."""

import io
from collections.abc import Sequence

import rich.table
import rich.text
from rich.console import Console, RenderableType

from deciban.views.records import Bar, Block, Cell, Facts, Text

_BAR_WIDTH = 16
_EIGHTHS = " ▏▎▍▌▋▊▉"
_TONES = {"plain": "", "headline": "bold", "note": "dim", "warning": "yellow"}
_WIDTH_OFF_TERMINAL = 120
# Control characters in users' text could otherwise drive the terminal.
_HARMLESS = {code: " " if chr(code).isspace() else "�" for code in (*range(32), *range(127, 160))}


def harmless(text: str) -> str:
    """The text on one line, without control characters."""
    return text.translate(_HARMLESS)


def _cell(cell: Cell, style: str = "") -> rich.text.Text:
    if not isinstance(cell, Bar):
        return rich.text.Text(harmless(cell), style)
    whole, eighths = divmod(round(min(1.0, abs(cell.share)) * _BAR_WIDTH * 8), 8)
    if cell.share < 0:
        return rich.text.Text(("░" * (whole + (eighths >= 4))).ljust(_BAR_WIDTH), "red")
    return rich.text.Text(("█" * whole + _EIGHTHS[eighths].strip()).ljust(_BAR_WIDTH), "cyan")


def _renderable(block: Block) -> RenderableType:
    if isinstance(block, Text):
        return _cell(block.text, _TONES[block.tone])
    if isinstance(block, Facts):
        grid = rich.table.Table.grid(padding=(0, 2))
        grid.add_column(style="dim")
        grid.add_column(overflow="fold")
        for name, value in block.facts:
            grid.add_row(_cell(name), _cell(value))
        return grid
    table = rich.table.Table(box=None, pad_edge=False, header_style="dim", show_header=any(block.columns))
    for index, name in enumerate(block.columns):
        table.add_column(_cell(name), justify="left" if block.is_left(index) else "right", overflow="fold")
    for row in block.rows:
        table.add_row(*map(_cell, row))
    return rich.console.Group(_cell(block.title, "bold"), table) if block.title else table


def _print(blocks: Sequence[Block], console: Console) -> None:
    for index, block in enumerate(blocks):
        if index:
            console.print()
        console.print(_renderable(block))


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

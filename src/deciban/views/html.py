"""Blocks as an HTML fragment, styled inline so that it suits any notebook or page."""

from collections.abc import Sequence
from html import escape

from deciban.views.records import Bar, Block, Cell, Facts, Table, Text

_TONES = {"plain": "", "headline": "font-weight:600", "note": "opacity:.7", "warning": "color:#b45309"}


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Bar):
        return escape(cell)
    colour = "#dc6b4a" if cell.share < 0 else "#2f81b7"
    width = min(1.0, abs(cell.share))
    return (
        f'<div style="width:8em"><div style="width:{width:.1%};height:.8em;background:{colour}"></div></div>'
    )


def _row(table: Table, cells: Sequence[Cell], tag: str) -> str:
    sides = ("left" if table.is_left(index) else "right" for index in range(len(cells)))
    parts = (
        f'<{tag} style="text-align:{side};padding:.15em .6em">{_cell(cell)}</{tag}>'
        for side, cell in zip(sides, cells, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"


def _block(block: Block) -> str:
    if isinstance(block, Text):
        return f'<p style="{_TONES[block.tone]}">{escape(block.text)}</p>'
    table = Table(("", ""), block.facts, align="ll") if isinstance(block, Facts) else block
    caption = f'<caption style="text-align:left;font-weight:600">{escape(table.title)}</caption>'
    head = f"<thead>{_row(table, table.columns, 'th')}</thead>" if any(table.columns) else ""
    body = "".join(_row(table, row, "td") for row in table.rows)
    return f"<table>{caption if table.title else ''}{head}<tbody>{body}</tbody></table>"


def to_html(blocks: Sequence[Block]) -> str:
    """The blocks as one element."""
    return f'<div class="deciban">{"".join(map(_block, blocks))}</div>'

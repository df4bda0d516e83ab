"""Tables that fit the terminal, and tab-separated rows where there is none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

import click
from rich.filesize import decimal
from rich.table import Table

from service.cli.display import words
from service.cli.display.terminal import Terminal, safe, styled

GAP = 2
# Wide enough that nothing is left out of a table in a file.
PLAIN_TABLE_WIDTH = 10_000

Item = TypeVar("Item")


class Cell(NamedTuple):
    text: str
    style: str = ""
    plain: str | None = None
    """For scripts, where that differs."""


@dataclass(frozen=True)
class Column(Generic[Item]):
    title: str
    read: Callable[[Item], Cell | str]
    is_number: bool = False
    drop_rank: int = 0
    """On a narrow terminal, the columns with the highest go first. Those with 0 stay."""
    shrinks_to: int | None = None
    """Without it, a cell is always whole."""
    wraps: bool = False

    def cell(self, item: Item) -> Cell:
        return Cell(value) if isinstance(value := self.read(item), str) else value


def print_table(columns: Sequence[Column[Item]], items: Sequence[Item], if_empty: str) -> None:
    terminal = Terminal()
    if not terminal.is_live:
        for item in items:
            cells = (column.cell(item) for column in columns)
            texts = (cell.text if cell.plain is None else cell.plain for cell in cells)
            click.echo("\t".join(map(safe, texts)))
    elif items:
        terminal.print(fitted(columns, items, terminal.width), crop=False)
    else:
        Terminal(stderr=True).hint(if_empty)


def fitted(columns: Sequence[Column[Item]], items: Sequence[Item], width: int) -> Table:
    texts = [[styled(column.cell(item)[:2]) for column in columns] for item in items]
    wanted = {
        place: max(styled(column.title).cell_len, *(row[place].cell_len for row in texts))
        for place, column in enumerate(columns)
        if any(row[place] for row in texts)
    }
    widths = {at: min(full, columns[at].shrinks_to or full) for at, full in wanted.items()}

    def room() -> int:
        return width - sum(widths.values()) - GAP * (len(widths) - 1)

    for place in sorted(widths, key=lambda place: -columns[place].drop_rank):
        if room() < 0 and columns[place].drop_rank:
            del widths[place]
    for place in widths:
        widths[place] += max(min(wanted[place] - widths[place], room()), 0)
    table = Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False, header_style="bold")
    table.width = width - room()
    for place, cells in widths.items():
        column = columns[place]
        table.add_column(
            styled(column.title),
            justify="right" if column.is_number else "left",
            width=cells,
            no_wrap=not column.wraps,
            overflow="fold" if column.wraps else "ellipsis",
        )
    for row in texts:
        table.add_row(*(row[place] for place in widths))
    return table


def age_cell(time: datetime) -> Cell:
    return Cell(words.ago(time), "dim", words.timestamp(time))


def count_cell(count: int | None) -> Cell | str:
    return "" if count is None else Cell(f"{count:,}", plain=str(count))


def size_cell(size: int) -> Cell:
    return Cell(decimal(size), plain=str(size))


def widen_if_plain(terminal: Terminal) -> Terminal:
    if not terminal.is_live:
        terminal.width = PLAIN_TABLE_WIDTH
    return terminal

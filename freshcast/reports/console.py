"""Plain lines and tables for a terminal."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from freshcast.terminal import printable

_LONGEST_CELL = 60
_PIPED_WIDTH = 200
_PROSE_WIDTH = 80
_COLUMN_GAP = 3


def say(line: str = "", *, bold: bool = False) -> None:
    indent = " " * (len(line) - len(line.lstrip()))
    _console().print(Text(indent + printable(line, 2000), "bold" if bold else ""), soft_wrap=True)


def paragraph(text: str, style: str = "", *, hanging: int = 0) -> None:
    """Wrapped between words, so that an address stays whole."""
    wrapped = textwrap.wrap(
        printable(text, 2000),
        min(_console().width, _PROSE_WIDTH),
        subsequent_indent=" " * hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    lines(Text(line, style) for line in wrapped)


def lines(texts: Iterable[Text]) -> None:
    """Styled lines, whose text has already been made printable."""
    _console().print(Text("\n").join(texts), soft_wrap=True)


def indented(text: Text, indent: int) -> list[Text]:
    """The lines of a styled passage, whose text has already been made printable."""
    console = _console()
    wrapped = text.wrap(console, min(console.width, _PROSE_WIDTH) - indent)
    for line in wrapped:
        line.rstrip()
    return [Text(" " * indent) + line for line in wrapped]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    console = _console()
    titles, *cells = ([printable(cell, _LONGEST_CELL) for cell in row] for row in (header, *rows))
    width = sum(max(map(len, column)) + _COLUMN_GAP for column in zip(titles, *cells, strict=False))
    # On a narrow terminal, titles and margins give way before any figure is broken.
    is_tight = width > console.width
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0 if is_tight else (0, 1))
    for place, title in enumerate(titles):
        grid.add_column(
            Text(title.replace(" ", "\n") if is_tight else title),
            justify="right" if place else "left",
            overflow="fold",
        )
    for row in cells:
        grid.add_row(*map(Text, row))
    console.print(grid)


@contextmanager
def progress(title: str, steps: int | None) -> Iterator[Callable[[], None]]:
    """A bar on standard error, if that is a terminal. Yields the function that advances it."""
    errors = Console(stderr=True)
    columns = (TextColumn(title), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    # No refreshing thread: workers may be forked while the bar shows.
    with Progress(
        *columns, console=errors, transient=True, auto_refresh=False, disable=not errors.is_terminal
    ) as bar:
        task = bar.add_task(title, total=steps)
        yield lambda: bar.update(task, advance=1, refresh=True)


def number(value: float, spec: str = ".2f") -> str:
    return "n/a" if math.isnan(value) else format(value, spec)


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=_PIPED_WIDTH)

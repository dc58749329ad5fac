"""The web of a replay: it answers requests from a trace, shows nothing else, and keeps the log."""

import csv
import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from freshcast.evaluation.trace import Page, Source
from freshcast.timeunits import isoformat


class Link(NamedTuple):
    page: str
    position: int
    """0 where the trace gives none."""
    published_at: float


class Request(NamedTuple):
    at: float
    source: str
    page: str | None
    """None for a poll."""


def write_log(log: Sequence[Request], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "source", "page"])
        writer.writerows((isoformat(at), source, page) for at, source, page in log)


class Web:
    """Requests must come in time order."""

    def __init__(
        self, sources: Sequence[Source], start: float, on_day: Callable[[], object]
    ) -> None:
        self.log: list[Request] = []
        self.note_day = on_day
        """For a policy to call after each replayed day, to show progress."""
        self._sites = {source.name: _Site(source.pages, start) for source in sources}

    def poll(self, source: str, now: float) -> tuple[Link, ...]:
        """The pages that are listed, newest first. An unchanged listing gives the same object."""
        self.log.append(Request(now, source, None))
        return self._sites[source].listing(now)

    def fetch(self, source: str, page: str, now: float) -> float:
        """When the page's current version appeared."""
        self.log.append(Request(now, source, page))
        found = self._sites[source].pages[page]
        edits = bisect_right(found.updates, now)
        return found.updates[edits - 1] if edits else found.published_at


class _Site:
    def __init__(self, pages: Sequence[Page], start: float) -> None:
        self.pages = {page.name: page for page in pages}
        moves = [
            (at, is_leaving, Link(page.name, page.position, page.published_at))
            for page in pages
            if page.unlisted_at > start
            for is_leaving, at in enumerate((page.published_at, page.unlisted_at))
        ]
        self._moves = [(math.inf, 0, Link("", 0, 0)), *sorted(moves, reverse=True)]
        self._listed: dict[Link, None] = {}
        self._shown: tuple[Link, ...] = ()

    def listing(self, now: float) -> tuple[Link, ...]:
        if self._moves[-1][0] <= now:
            while self._moves[-1][0] <= now:
                _, is_leaving, link = self._moves.pop()
                if is_leaving:
                    del self._listed[link]
                else:
                    self._listed[link] = None
            self._shown = tuple(reversed(self._listed))
        return self._shown

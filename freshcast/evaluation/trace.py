"""A trace: what some sources published, updated and unlisted, and when."""

import csv
import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, Self

from freshcast.forecasting.series import HourlySeries
from freshcast.tables import (
    AmbiguousError,
    BadRowError,
    Table,
    name_key,
    page_key,
    parse_zoned_moment,
    tables_named,
)
from freshcast.timeunits import DAY, isoformat, timezone_names

LISTED_WITHOUT_UNLIST_S = 2 * DAY

_SOURCE_COLUMNS = ("source", "timezone", "start", "end")
_EVENT_COLUMNS = ("time", "source", "page", "event")
_LONGEST_TRACE_S = 50 * 365 * DAY
_LEAST_WEIGHT = 1e-6


class EventKind(StrEnum):
    PUBLISH = "publish"
    UPDATE = "update"
    UNLIST = "unlist"


class Event(NamedTuple):
    at: float
    page: str
    kind: EventKind
    position: int = 0
    """Of a page that is published: its place on the listing, or 0 if that is not known."""
    quality: float = 1.0
    """Of a page that is published: its weight in scoring, which no policy may see."""


@dataclass(slots=True, kw_only=True)
class Page:
    name: str
    published_at: float
    unlisted_at: float
    position: int
    quality: float
    updates: list[float] = field(default_factory=list)

    @property
    def changed_at(self) -> float:
        """When its last version appeared."""
        return max([self.published_at, *self.updates])


@dataclass(frozen=True, kw_only=True)
class Source:
    name: str
    timezone: str
    start: float
    end: float
    events: list[Event] = field(default_factory=list)
    """In time order."""
    url: str | None = None
    weight: float = 1.0

    @cached_property
    def pages(self) -> list[Page]:
        """In order of publication. Events before a page's publication are passed over."""
        pages: dict[str, Page] = {}
        for event in self.events:
            if page := pages.get(event.page):
                if event.kind is EventKind.UPDATE:
                    page.updates.append(event.at)
                elif event.kind is EventKind.UNLIST:
                    page.unlisted_at = event.at
            elif event.kind is EventKind.PUBLISH:
                pages[event.page] = Page(
                    name=event.page,
                    published_at=event.at,
                    unlisted_at=event.at + LISTED_WITHOUT_UNLIST_S,
                    position=event.position,
                    quality=event.quality,
                )
        return list(pages.values())

    def known_at(self, moment: float) -> Self:
        """What had happened before `moment`, without the hindsight of quality."""
        events = [
            event if event.quality == 1 else event._replace(quality=1.0)
            for event in self.events
            if event.at < moment
        ]
        return replace(self, end=max(self.start, min(self.end, moment)), events=events)

    def changes(self) -> HourlySeries:
        """Publish and update events by the hour."""
        times = [event.at for event in self.events if event.kind is not EventKind.UNLIST]
        return HourlySeries.from_events(times, self.start, self.end, timezone=self.timezone)


@dataclass(frozen=True, slots=True)
class Trace:
    sources: list[Source]
    problems: list[str] = field(default_factory=list)
    """Rows that were skipped, each with its file, line and cause."""


def read_trace(folder: Path) -> Trace:
    """Read `sources.csv` and `events.csv`. Raises DataError, naming the file and line."""
    source_table = Table.in_folder(folder, "sources", _SOURCE_COLUMNS, ("url", "weight"))
    event_table = Table.in_folder(folder, "events", _EVENT_COLUMNS, ("position", "quality"))
    sources = _read_sources(source_table)
    for time, name, page, kind, position, quality in event_table.rows():
        try:
            if not (source := sources.get(name_key(name))):
                raise BadRowError(f"the source {name[:40]!r} is not in {source_table.path.name}.")
            if name_key(kind) not in tuple(EventKind):
                raise BadRowError(f"{kind[:40]!r} is none of {', '.join(EventKind)}.")
            event = Event(
                parse_zoned_moment(time),
                page_key(page),
                EventKind(name_key(kind)),
                round(event_table.optional_number(position, "position", 0)),
                event_table.optional_number(quality, "quality", 1),
            )
            source.events.append(event)
        except ValueError as error:
            event_table.reject(error)
    if event_table.problems and not any(source.events for source in sources.values()):
        raise event_table.nothing_usable()
    for source in sources.values():
        source.events.sort()
    return Trace(list(sources.values()), source_table.problems + event_table.problems)


def trace_files(folder: Path) -> list[Path]:
    stems = ("sources", "events") if folder.is_dir() else ()
    return [path for stem in stems for path in tables_named(folder, stem)]


def write_trace(sources: Sequence[Source], folder: Path) -> None:
    """Replaces any trace in `folder`. Weights and qualities are not written."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in trace_files(folder):
        path.unlink()
    with (folder / "sources.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*_SOURCE_COLUMNS, "url"])
        for s in sources:
            writer.writerow([s.name, s.timezone, isoformat(s.start), isoformat(s.end), s.url])
    with (folder / "events.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*_EVENT_COLUMNS, "position"])
        for e, name in heapq.merge(*(zip(s.events, repeat(s.name)) for s in sources)):
            writer.writerow([isoformat(e.at), name, e.page, e.kind, e.position or ""])


def _read_sources(table: Table) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for name, zone, start, end, url, weight in table.rows():
        try:
            if not name:
                raise BadRowError("the source has no name.")
            if not (timezone := timezone_names().get(re.sub(r"\s", "_", zone.lower()))):
                raise BadRowError(f"{zone[:40]!r} is no time zone, such as UTC or Europe/Paris.")
            source = Source(
                name=name,
                timezone=timezone,
                start=parse_zoned_moment(start),
                end=parse_zoned_moment(end),
                url=url or None,
                weight=max(table.optional_number(weight, "weight", 1), _LEAST_WEIGHT),
            )
            if not 0 < source.end - source.start < _LONGEST_TRACE_S:
                raise BadRowError("the end must be after the start, by under 50 years.")
            if sources.setdefault(name_key(name), source) != source:
                raise AmbiguousError(f"{name!r} is already described differently. Keep one row.")
        except ValueError as error:
            table.reject(error)
    if not sources:
        raise table.nothing_usable()
    return sources

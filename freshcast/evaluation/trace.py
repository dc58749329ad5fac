"""A trace: what some sources published, updated and unlisted, and when."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from zoneinfo import available_timezones

from freshcast.forecasting.series import HourlySeries
from freshcast.tables import (
    AmbiguousError,
    BadRowError,
    Table,
    name_key,
    page_key,
    parse_zoned_moment,
)
from freshcast.timeunits import DAY

_LONGEST_TRACE_S = 50 * 365 * DAY


class EventKind(StrEnum):
    PUBLISH = "publish"
    UPDATE = "update"
    UNLIST = "unlist"


@dataclass(frozen=True, slots=True, order=True)
class Event:
    at: float
    page: str
    kind: EventKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str
    timezone: str
    start: float
    end: float
    events: list[Event] = field(default_factory=list)
    """In time order."""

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
    source_table = Table.in_folder(folder, "sources", ("source", "timezone", "start", "end"))
    event_table = Table.in_folder(folder, "events", ("time", "source", "page", "event"))
    sources = _read_sources(source_table)
    for time, name, page, kind in event_table.rows():
        try:
            if not (source := sources.get(name_key(name))):
                raise BadRowError(f"the source {name[:40]!r} is not in {source_table.path.name}.")
            if name_key(kind) not in tuple(EventKind):
                raise BadRowError(f"{kind[:40]!r} is none of {', '.join(EventKind)}.")
            event = Event(parse_zoned_moment(time), page_key(page), EventKind(name_key(kind)))
            source.events.append(event)
        except ValueError as error:
            event_table.reject(error)
    if event_table.problems and not any(source.events for source in sources.values()):
        raise event_table.nothing_usable()
    for source in sources.values():
        source.events.sort()
    return Trace(list(sources.values()), source_table.problems + event_table.problems)


def _read_sources(table: Table) -> dict[str, Source]:
    zones = {zone.lower(): zone for zone in available_timezones()}
    sources: dict[str, Source] = {}
    for name, zone, start, end in table.rows():
        try:
            if not name:
                raise BadRowError("the source has no name.")
            if not (timezone := zones.get(re.sub(r"\s", "_", zone.lower()))):
                raise BadRowError(f"{zone[:40]!r} is no time zone, such as UTC or Europe/Paris.")
            source = Source(
                name=name,
                timezone=timezone,
                start=parse_zoned_moment(start),
                end=parse_zoned_moment(end),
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

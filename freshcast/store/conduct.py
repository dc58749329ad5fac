"""What a restart must remember to stay polite and within budget."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, func, or_, select

from freshcast.records import HostRest, RobotsFile
from freshcast.store.rows import from_row, to_row, upsert
from freshcast.store.schema import hosts, robots_files, spending


def add_spending(connection: Connection, by_minute: Mapping[int, int]) -> None:
    """A negative number gives back requests that were reserved and not used."""
    rows = (
        {"minute": minute, "requests": count, "polls": 0, "fetches": 0, "revisits": 0}
        for minute, count in by_minute.items()
    )
    upsert(connection, spending, rows, adding=True)


def spent_between(connection: Connection, start: float, end: float) -> int:
    query = select(func.sum(spending.c.requests))
    in_span = query.where(spending.c.minute >= start, spending.c.minute < end)
    return int(connection.scalar(in_span) or 0)


def save_rests(connection: Connection, rests: Iterable[HostRest]) -> None:
    upsert(connection, hosts, map(to_row, rests))


def open_rests(connection: Connection, now: float) -> list[HostRest]:
    query = select(hosts).where(or_(hosts.c.until > now, hosts.c.failures > 0))
    return [from_row(HostRest, row) for row in connection.execute(query).mappings()]


def save_robots_files(connection: Connection, files: Iterable[RobotsFile]) -> None:
    upsert(connection, robots_files, map(to_row, files))


def robots_files_since(connection: Connection, since: float) -> list[RobotsFile]:
    query = select(robots_files).where(robots_files.c.fetched_at > since)
    return [from_row(RobotsFile, row) for row in connection.execute(query).mappings()]

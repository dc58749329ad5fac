"""Time as the whole project counts it: seconds, and moments as seconds since the Unix epoch."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import available_timezones

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY


def start_of(moment: float, period_s: int) -> int:
    """The start of the UTC minute, hour or day that holds `moment`."""
    return int(moment // period_s) * period_s


def seconds_by_hour(start: float, end: float) -> Iterator[tuple[int, float]]:
    """The start of each UTC hour between two moments, and its seconds that lie between them."""
    for hour in range(start_of(start, HOUR), math.ceil(end), HOUR):
        yield hour, min(end, hour + HOUR) - max(start, hour)


def isoformat(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()


def iso_or_none(moment: float | None) -> str | None:
    return None if moment is None else isoformat(moment)


def format_duration(seconds: float, decimals: int = 1) -> str:
    """A duration as settings spell it, such as `15min`."""
    for unit, length in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= length:
            return f"{round(seconds / length, decimals):g}{unit}"
    return f"{seconds:.3g}s"


def epoch(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


@cache
def timezone_names() -> dict[str, str]:
    """Each zone's proper name, by that name in lower case."""
    return {name.lower(): name for name in available_timezones()}

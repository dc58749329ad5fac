"""Time as the whole project counts it: seconds, and moments as seconds since the Unix epoch."""

from datetime import UTC, datetime

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY


def start_of(moment: float, period_s: int) -> int:
    """The start of the UTC minute, hour or day that holds `moment`."""
    return int(moment // period_s) * period_s


def isoformat(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()


def format_duration(seconds: float, decimals: int = 1) -> str:
    """A duration as settings spell it, such as `15min`."""
    for unit, length in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= length:
            return f"{round(seconds / length, decimals):g}{unit}"
    return f"{seconds:.3g}s"


def epoch(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None

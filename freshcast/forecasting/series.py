"""A site's changes, counted by the UTC hour."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from freshcast.arrays import Floats, Integers
from freshcast.forecasting.localtime import hour_slots
from freshcast.timeunits import HOUR, start_of

# A few minutes of an hour, scaled up, would be mostly noise.
_LEAST_OBSERVED_S = HOUR / 2


def whole_hour_count(count: float, observed_s: float) -> float:
    """A partly watched hour's count, scaled up; NaN if too little of it was watched."""
    return count * HOUR / observed_s if observed_s >= _LEAST_OBSERVED_S else math.nan


@dataclass(frozen=True, eq=False)
class HourlySeries:
    """Counts for consecutive hours. NaN marks an hour that was not observed.

    Raises:
        ValueError: `start` is not on the hour, a count is negative or infinite, or the time zone
            is unknown.
    """

    start: int
    """The beginning of the first hour, in seconds since the epoch."""
    counts: Floats
    timezone: str = "UTC"
    event_spans: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """The earliest and latest possible time of each event, where known, for the minute profile."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", np.asarray(self.counts, dtype=np.float64))
        if self.start % HOUR:
            raise ValueError(f"start must be a whole hour, such as {start_of(self.start, HOUR)}")
        if self.counts.ndim != 1 or np.any((self.counts < 0) | np.isinf(self.counts)):
            raise ValueError("counts must be a sequence of finite numbers from zero up, or NaN")
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{self.timezone!r} is no time zone, such as Europe/Paris") from None

    @classmethod
    def from_events(
        cls, times: Iterable[float], start: float, end: float, *, timezone: str = "UTC"
    ) -> Self:
        """Count the events of a site that was watched from `start` until `end`."""
        moments = np.fromiter(times, dtype=np.float64)
        moments = moments[(moments >= start) & (moments < end)]
        hours = np.arange(start_of(start, HOUR), end, HOUR)
        counts = np.bincount(
            (moments // HOUR - start // HOUR).astype(np.int64), minlength=len(hours)
        )
        observed_s = np.minimum(hours + HOUR, end) - np.maximum(hours, start)
        scaled = np.array([*map(whole_hour_count, counts, observed_s)])
        return cls(start_of(start, HOUR), scaled, timezone, np.column_stack([moments, moments]))

    @classmethod
    def from_counts(
        cls, by_hour: Mapping[int, tuple[float, float]], *, timezone: str = "UTC"
    ) -> Self:
        """From each hour's start to its count and the seconds of it that were observed."""
        start = min(by_hour, default=0)
        hours = range(start, max(by_hour, default=-HOUR) + HOUR, HOUR)
        counts = [whole_hour_count(*by_hour.get(hour, (0, 0))) for hour in hours]
        return cls(start, np.array(counts), timezone)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def end(self) -> int:
        return self.start + len(self) * HOUR

    @property
    def is_observed(self) -> np.typing.NDArray[np.bool_]:
        return ~np.isnan(self.counts)

    @cached_property
    def slots(self) -> Integers:
        """Each hour's place in the local week, from Monday 00:00."""
        return hour_slots(self.start, len(self), self.timezone)

    def between(self, start: int, end: int) -> Self:
        """The hours from `start` until `end`; any that this series lacks are unobserved."""
        places = (np.arange(start, end, HOUR) - self.start) // HOUR
        is_inside = (places >= 0) & (places < len(self))
        counts = np.full(len(places), np.nan)
        counts[is_inside] = self.counts[places[is_inside]]
        spans = self.event_spans
        spans = spans[(spans[:, 0] >= start) & (spans[:, 1] < end)]
        return replace(self, start=start, counts=counts, event_spans=spans)

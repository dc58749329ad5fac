"""A site's latest hourly counts."""

import math
from array import array
from collections.abc import Mapping

from freshcast.forecasting.series import whole_hour_count
from freshcast.records import Tally
from freshcast.timeunits import DAY, HOUR

RECENT_S = 2 * DAY
"""Hourly counts are held for this long, to bring a newly fitted forecast up to date."""


class RecentHours:
    """New pages and the time watched, in a ring of hours: with thousands of sites, size counts."""

    _LENGTH = RECENT_S // HOUR + 1

    def __init__(self, by_hour: Mapping[int, Tally]) -> None:
        self._hours, self._pages, self._observed_s = (
            array("d", [math.nan]) * self._LENGTH for _ in range(3)
        )
        self.add(by_hour)

    def __contains__(self, hour: int) -> bool:
        return self._hours[self._place(hour)] == hour

    def add(self, by_hour: Mapping[int, Tally]) -> None:
        for hour, tally in by_hour.items():
            at = self._place(hour)
            if hour not in self:
                self._hours[at], self._pages[at], self._observed_s[at] = hour, 0, 0
            self._pages[at] += tally.new_pages
            self._observed_s[at] += tally.observed_s

    def whole_count(self, hour: int) -> float:
        at = self._place(hour)
        seen = (max(0, self._pages[at]), self._observed_s[at]) if hour in self else (0, 0)
        return whole_hour_count(*seen)

    def _place(self, hour: int) -> int:
        return hour // HOUR % self._LENGTH

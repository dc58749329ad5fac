"""What the planner believes about a site: how fast it changes, and how long its stories matter."""

from collections.abc import Mapping

from freshcast.forecasting.counts import spread_over_hours
from freshcast.forecasting.forecast import Forecast
from freshcast.forecasting.hazard import edits_per_story
from freshcast.forecasting.series import whole_hour_count
from freshcast.mediamodel.attention import tau_from_stays
from freshcast.planning.rules import Rules
from freshcast.records import Tally
from freshcast.timeunits import DAY, HOUR, WEEK, start_of

RECENT_S = 2 * DAY
"""Hourly counts are held for this long, to bring a newly fitted forecast up to date."""

_INTERVALS_TO_KNOW = 8
_LONGEST_TO_KNOW_S = 3 * HOUR
# An hour that looks dead would never be watched closely enough to prove otherwise.
_LEAST_SHARE_OF_MEAN = 0.05
_LEAST_RATE = 1 / WEEK
_PRIOR_STORIES = 20


class SiteRates:
    """The nightly forecast if there is one, and until then the mean of what has been seen."""

    def __init__(
        self, rules: Rules, listing_count: int, tally: Tally, recent: Mapping[int, Tally]
    ) -> None:
        self.listing_count = listing_count
        self.tally = tally
        self._rules = rules
        self._recent = dict(recent)
        self._counted_until = max(recent, default=0)
        self._forecast: Forecast | None = None
        self._least_per_hour = 0.0
        self._time_to_know_s = min(
            _INTERVALS_TO_KNOW * rules.bounded_interval_s, _LONGEST_TO_KNOW_S
        )

    @property
    def is_known(self) -> bool:
        return self._forecast is not None or self.tally.observed_s >= self._time_to_know_s

    @property
    def edits_per_story(self) -> float:
        return edits_per_story(self.tally)

    @property
    def links_per_story(self) -> float:
        return self.tally.in_links / (self.tally.new_pages + _PRIOR_STORIES)

    @property
    def tau_s(self) -> float:
        if self._rules.fixed_tau_s:
            return self._rules.fixed_tau_s
        return tau_from_stays(self.tally.listed_s, self.tally.unlistings)

    def adopt(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self._least_per_hour = _LEAST_SHARE_OF_MEAN * float(forecast.weekly.mean())
        self._catch_up()

    def count(self, tally: Tally, since: float, until: float) -> None:
        """Add what a poll saw. Each hour that is now over moves the forecast's ARMA state on."""
        self.tally += tally
        for hour, part in spread_over_hours(tally, since, until).items():
            self._recent[hour] = self._recent.get(hour, Tally()) + part
        if start_of(until, HOUR) > self._counted_until:
            self._counted_until = start_of(until, HOUR)
            self._catch_up()
            self._recent = {h: part for h, part in self._recent.items() if h > until - RECENT_S}

    def expected_pages_per_s(self, moment: float) -> float:
        """The whole site's rate, as far as there is evidence for it: what to keep budget for."""
        if self._forecast is not None:
            return self._forecast.expected_in_hour(moment) / HOUR
        return self.tally.new_pages / self.tally.observed_s if self.is_known else 0.0

    def polling_rate_per_s(self, moment: float) -> float:
        """New pages on each listing of a site whose rate is known. Never zero."""
        if self._forecast is not None:
            rate = max(self._forecast.expected_in_hour(moment), self._least_per_hour) / HOUR
        else:
            # Half a page is Jeffreys' prior: seeing nothing yet does not mean a rate of zero.
            rate = (self.tally.new_pages + 0.5) / self.tally.observed_s
        return max(rate, _LEAST_RATE) / self.listing_count

    def _catch_up(self) -> None:
        if self._forecast is None or self._forecast.origin >= self._counted_until:
            return
        if self._forecast.origin < self._counted_until - WEEK:  # what it knew has long decayed
            self._forecast = self._forecast.rewound(self._counted_until - WEEK)
        hours = range(self._forecast.origin, self._counted_until, HOUR)
        seen = (self._recent.get(hour, Tally()) for hour in hours)
        counts = [whole_hour_count(tally.new_pages, tally.observed_s) for tally in seen]
        self._forecast = self._forecast.after(counts)

"""What the planner believes about how fast a site changes."""

from statistics import fmean

from freshcast.forecasting.forecast import Forecast
from freshcast.forecasting.hazard import edits_per_story
from freshcast.planning.rules import Rules
from freshcast.records import Tally
from freshcast.timeunits import HOUR, WEEK

_INTERVALS_TO_KNOW = 8
_LONGEST_TO_KNOW_S = 3 * HOUR
# An hour that looks dead would never be watched closely enough to prove otherwise.
_LEAST_SHARE_OF_MEAN = 0.05
_LEAST_RATE = 1 / WEEK


class SiteRates:
    """The nightly forecast if there is one, and until then the mean of what has been seen."""

    def __init__(self, rules: Rules, listing_count: int, tally: Tally) -> None:
        self.listing_count = listing_count
        self.tally = tally
        self._forecast: Forecast | None = None
        self._least_changes = 0.0
        self._time_to_know_s = min(
            _INTERVALS_TO_KNOW * rules.bounded_interval_s, _LONGEST_TO_KNOW_S
        )

    @property
    def is_known(self) -> bool:
        return self._forecast is not None or self.tally.observed_s >= self._time_to_know_s

    @property
    def edits_per_story(self) -> float:
        return edits_per_story(self.tally)

    def adopt(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self._least_changes = _LEAST_SHARE_OF_MEAN * fmean(forecast.weekly)

    def expected_pages_per_s(self, moment: float) -> float:
        """The whole site's rate, as far as there is evidence for it: what to keep budget for."""
        if self._forecast is not None:
            return self._forecast.changes_in_hour(moment) * self._forecast.new_share / HOUR
        return self.tally.new_pages / self.tally.observed_s if self.is_known else 0.0

    def polling_rate_per_s(self, moment: float) -> float:
        """New pages on each listing of a site whose rate is known. Never zero."""
        if self._forecast is not None:
            changes = max(self._forecast.changes_in_hour(moment), self._least_changes)
            rate = changes * self._forecast.new_share / HOUR
        else:
            # Half a page is Jeffreys' prior: seeing nothing yet does not mean a rate of zero.
            rate = (self.tally.new_pages + 0.5) / self.tally.observed_s
        return max(rate, _LEAST_RATE) / self.listing_count

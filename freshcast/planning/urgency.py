"""How often each page deserves a look, up to a common factor: the pace.

A page that goes stale at a rate r, looked at every T seconds, loses attention in proportion to
r·T. The sum over pages is least, for a given number of requests, when 1/T ∝ √r. That square root
is the page's urgency, and it is looked at pace × urgency times a second.
"""

import math
from dataclasses import dataclass

import numpy as np

from freshcast.arrays import Floats
from freshcast.forecasting.hazard import edit_density
from freshcast.planning.rates import SiteRates
from freshcast.timeunits import HOUR, start_of

TYPICAL_QUALITY = 0.3
"""q of a story that has not appeared yet: about tenth on its listing."""

# Older stories count as this many lifetimes old, so that none is left unwatched.
_OLDEST_AGE = 4
_MEDIAN_EDIT_AGE = 1 / 3


def poll_urgency(rates: SiteRates, moment: float) -> float:
    return math.sqrt(TYPICAL_QUALITY * rates.polling_rate_per_s(moment))


def poll_gap_s(rates: SiteRates, pace: float, polled_at: float, longest_s: float) -> float:
    """The time until pace × urgency, which changes by the hour, adds up to one poll."""
    moment, owed = polled_at, 1.0
    while pace > 0 and moment < polled_at + longest_s:
        hour_end = start_of(moment, HOUR) + HOUR
        per_s = pace * poll_urgency(rates, moment)
        if per_s * (hour_end - moment) >= owed:
            return min(moment + owed / per_s - polled_at, longest_s)
        owed -= per_s * (hour_end - moment)
        moment = hour_end
    return longest_s


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Prospects:
    """What revisits of some stories stand to gain."""

    stake: Floats
    """q times the edits to expect."""
    born_at: Floats
    changed_at: Floats
    tau_s: Floats
    edit_scale_s: float

    def urgency(self, moment: Floats) -> Floats:
        quiet_s = np.clip(moment - self.changed_at, 0, _OLDEST_AGE * self.edit_scale_s)
        hazard = edit_density(quiet_s, _MEDIAN_EDIT_AGE * self.edit_scale_s)
        attention = np.exp(-np.clip((moment - self.born_at) / self.tau_s, 0, _OLDEST_AGE))
        return np.sqrt(self.stake * hazard * attention)

    def gap_s(self, pace: float, visited_at: Floats) -> Floats:
        """The time from each story's last visit to its next."""
        if pace <= 0:
            return np.full_like(self.stake, np.inf)
        first_guess_s = 1 / (pace * self.urgency(visited_at))
        # Urgency falls during the gap, so it is taken halfway, though never far into its tail.
        return 1 / (pace * self.urgency(visited_at + np.minimum(first_guess_s / 2, self.tau_s)))

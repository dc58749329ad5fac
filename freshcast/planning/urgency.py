"""How often each page deserves a look, up to a common factor: the pace.

A page that goes stale at a rate r, looked at every T seconds, loses attention in proportion to
r·T. The sum over pages is least, for a given number of requests, when 1/T ∝ √r. That square root
is the page's urgency, and it is looked at pace × urgency times a second.
"""

import math

import numpy as np
from numpy.typing import NDArray

from freshcast.forecasting.hazard import edit_density
from freshcast.planning.rates import SiteRates
from freshcast.timeunits import HOUR, start_of

Floats = NDArray[np.float64]

TYPICAL_QUALITY = 0.3
"""q of a story that has not appeared yet: about tenth on its listing."""

# Older stories count as this many lifetimes old, so that none is left unwatched.
_OLDEST_AGE = 4
_MEDIAN_EDIT_AGE = 1 / 3


def poll_urgency(rates: SiteRates, moment: float) -> float:
    return math.sqrt(TYPICAL_QUALITY * rates.polling_rate_per_s(moment))


def revisit_urgency(stake: Floats, age_s: Floats, quiet_s: Floats, tau_s: float) -> Floats:
    """`stake` is q times the edits to expect; `quiet_s` is the time since the last change."""
    oldest_s = _OLDEST_AGE * tau_s
    hazard = edit_density(np.clip(quiet_s, 0, oldest_s), _MEDIAN_EDIT_AGE * tau_s)
    return np.sqrt(stake * hazard * np.exp(-np.clip(age_s, 0, oldest_s) / tau_s))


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


def revisit_gap_s(
    pace: float, stake: Floats, age_s: Floats, quiet_s: Floats, tau_s: float
) -> Floats:
    """The time to the next revisit of stories whose ages are those at their last."""
    if pace <= 0:
        return np.full_like(stake, np.inf)
    first_guess = 1 / (pace * revisit_urgency(stake, age_s, quiet_s, tau_s))
    # Urgency falls during the gap, so it is taken halfway, though never far into its tail.
    halfway = np.minimum(first_guess / 2, tau_s)
    return 1 / (pace * revisit_urgency(stake, age_s + halfway, quiet_s + halfway, tau_s))

"""Places in a site's own week. Bins stay UTC hours; local time only picks the seasonal slot."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from freshcast.arrays import Integers
from freshcast.timeunits import DAY, HOUR, WEEK

HOURS_A_DAY = 24
HOURS_A_WEEK = 7 * HOURS_A_DAY
WEEKEND_STARTS_S = 5 * DAY

_EPOCH_AFTER_MONDAY_S = 3 * DAY


def second_of_week(moment: float, timezone: str) -> float:
    """Seconds since Monday 00:00 on the site's clock."""
    offset = datetime.fromtimestamp(moment, ZoneInfo(timezone)).utcoffset()
    return (moment + (offset.total_seconds() if offset else 0) + _EPOCH_AFTER_MONDAY_S) % WEEK


def hour_slots(start: float, hours: int, timezone: str) -> Integers:
    """The local hour of the week, from 0 to 167, in which each UTC hour begins."""
    seconds = [second_of_week(start + n * HOUR, timezone) for n in range(hours)]
    return np.array(seconds, dtype=np.int64) // HOUR

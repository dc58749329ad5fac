"""Hourly counts from observations that only say "at some point since the last look"."""

from freshcast.records import Tally
from freshcast.timeunits import HOUR, seconds_by_hour, start_of


def spread_over_hours(tally: Tally, since: float, until: float) -> dict[int, Tally]:
    """Share `tally` evenly over the UTC hours between two looks, keyed by each hour's start.

    Booking it all at `until` would teach the forecast our own polling schedule.
    """
    if until <= since:
        return {start_of(until, HOUR): tally}
    spans = seconds_by_hour(since, until)
    return {hour: tally * (seconds / (until - since)) for hour, seconds in spans}

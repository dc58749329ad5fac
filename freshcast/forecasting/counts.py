"""Hourly counts from observations that only say "at some point since the last look"."""

from freshcast.records import Tally
from freshcast.timeunits import HOUR, start_of


def spread_over_hours(tally: Tally, since: float, until: float) -> dict[int, Tally]:
    """Share `tally` evenly over the UTC hours between two looks, keyed by each hour's start.

    Booking it all at `until` would teach the forecast our own polling schedule.
    """
    if until <= since:
        return {start_of(until, HOUR): tally}
    shares = {
        hour: (min(until, hour + HOUR) - max(since, hour)) / (until - since)
        for hour in range(start_of(since, HOUR), start_of(until, HOUR) + HOUR, HOUR)
    }
    return {hour: tally * share for hour, share in shares.items() if share > 0}

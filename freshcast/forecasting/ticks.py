"""Ticks: the moments, just after each minute begins, at which planned requests are sent.

Newsrooms schedule stories for the very start of a minute. The crawl's minute profiles therefore
count each event in the minute whose tick is the first that could see it.
"""

from freshcast.arrays import Floats
from freshcast.timeunits import MINUTE, start_of

TICK_S = 3
"""How long after the minute's start its tick comes."""


def latest_tick(moment: float) -> int:
    """The tick at or before `moment`."""
    return start_of(moment - TICK_S, MINUTE) + TICK_S


def into_minute_of_next_tick(moments: Floats) -> Floats:
    return moments + (MINUTE - TICK_S)

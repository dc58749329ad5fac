"""Attention q·e^(−a/τ): the attractiveness function of "Evolution of the Media Web"."""

import math

from freshcast.timeunits import HOUR

DEFAULT_TAU_S = 6 * HOUR


def quality_from_position(position: int) -> float:
    """q of a page at `position` (from 1) on a listing: readers fall off as its square root."""
    return 1 / math.sqrt(position)


def priority(quality: float, born_at: float, tau_s: float) -> float:
    """A key that orders pages as their attention does at any one moment.

    It is ln(q·e^(−a/τ)) less the term that all pages share, so a queue never needs re-sorting.
    """
    return math.log(quality) + born_at / tau_s

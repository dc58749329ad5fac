"""Attention q·e^(−a/τ) as a crawl can estimate it, from listings and from links seen so far."""

import math

import numpy as np

from freshcast.arrays import Floats
from freshcast.records import DEFAULT_TAU_S

LONGEST_STAY_S = 8 * DEFAULT_TAU_S
"""A link that is listed for longer is a fixture of the page, and says nothing about attention."""

_LINK_TAU_RATIO = 20
_PRIOR_STAYS = 20
# A stay also reflects the listing's length and the rate of publishing, so it is only half believed.
_TRUST_IN_STAYS = 0.5
_TAU_BOUNDS_S = (DEFAULT_TAU_S / 3, DEFAULT_TAU_S * 3)
_LARGEST_DWELL_FACTOR = 3.0


def quality_from_position(position: int) -> float:
    """q of a page at `position` (from 1) on a listing: readers fall off as its square root."""
    return 1 / math.sqrt(position)


def updated_quality(
    placed: Floats,
    age_s: Floats,
    stay_s: Floats,
    in_links: Floats,
    *,
    tau_s: float,
    links_per_story: float,
) -> Floats:
    """q from a page's places, raised or lowered by how it has done against a typical page.

    Each factor is (prior + this page's)/(prior + a typical page's), so both start at 1. A page
    whose stay on listings exceeds its age is still there, and is expected to stay for another τ.
    """
    expected_stay_s = np.where(stay_s > age_s, age_s + tau_s, stay_s)
    dwell = np.minimum((tau_s + expected_stay_s) / (2 * tau_s), _LARGEST_DWELL_FACTOR)
    expected_links = links_per_story * -np.expm1(-age_s / (_LINK_TAU_RATIO * tau_s))
    return placed * dwell * (1 + in_links) / (1 + expected_links)


def mean_stay_s(listed_s: float, unlistings: float) -> float:
    """How long a story stays listed. Stays that have not ended add time, but no unlisting."""
    return (listed_s + _PRIOR_STAYS * DEFAULT_TAU_S) / (unlistings + _PRIOR_STAYS)


def tau_from_stays(listed_s: float, unlistings: float) -> float:
    """A site's τ for priority, from its stories' time on listings, shrunk towards 6 hours."""
    ratio = mean_stay_s(listed_s, unlistings) / DEFAULT_TAU_S
    tau_s = DEFAULT_TAU_S * math.pow(ratio, _TRUST_IN_STAYS)
    return min(max(tau_s, _TAU_BOUNDS_S[0]), _TAU_BOUNDS_S[1])

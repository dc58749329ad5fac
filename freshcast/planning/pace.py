"""Finds the pace at which a set of pages uses a given number of requests."""

import math

import numpy as np

from freshcast.arrays import Floats

_SLOWEST, _FASTEST = 1e-9, 1e12
_HALVINGS = 30
# Urgencies within 2% of each other are pooled, so solving costs the same for any number of pages.
_POOL_WIDTH = 0.02


class Demand:
    """The requests wanted by pages that each keep a given urgency for a given time."""

    def __init__(
        self,
        urgencies: Floats,
        seconds: Floats | float,
        *,
        least_per_s: float = 0.0,
        most_per_s: float,
    ) -> None:
        pools = np.rint(np.log(urgencies) / _POOL_WIDTH).astype(np.int64)
        lowest = int(pools.min(initial=0))
        self._seconds = np.bincount(pools - lowest, np.broadcast_to(seconds, pools.shape))
        self._urgencies = np.exp((np.arange(len(self._seconds)) + lowest) * _POOL_WIDTH)
        self._least_per_s = least_per_s
        self._most_per_s = most_per_s

    def at(self, pace: float) -> float:
        per_s = np.clip(pace * self._urgencies, self._least_per_s, self._most_per_s)
        return float(per_s @ self._seconds)


def pace_for(requests: float, *demands: Demand) -> float:
    """The fastest pace at which the demands together stay within `requests`, or else zero."""

    def fits(pace: float) -> bool:
        # The tolerance lets a demand that is flat at its bound fit its own figure.
        return sum(demand.at(pace) for demand in demands) <= requests * (1 + 1e-9)

    if fits(_FASTEST):
        return _FASTEST
    if not fits(_SLOWEST):
        return 0.0
    slow, fast = _SLOWEST, _FASTEST
    for _ in range(_HALVINGS):
        middle = math.sqrt(slow * fast)
        slow, fast = (middle, fast) if fits(middle) else (slow, middle)
    return slow

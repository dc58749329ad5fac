"""How many requests would be made at a given price.

The price is the attention, in seconds of a typical new story's, that a request has to rescue.
Similar pages are pooled, so that finding a price costs the same for any number of them.
"""

import math
from collections.abc import Callable

import numpy as np

from freshcast.arrays import Floats

LOWEST_PRICE, HIGHEST_PRICE = 1e-12, 1e15
_HALVINGS = 24
_POOL_WIDTH = 0.02
_LOWEST_PRIORITY = -100.0


class Demand:
    """Pages that each keep an urgency for a time, and take urgency/√(2·price) looks a second."""

    def __init__(
        self, urgencies: Floats, seconds: Floats, *, least_per_s: float = 0.0, most_per_s: float
    ) -> None:
        levels, self._seconds = _pooled(np.log(urgencies).ravel(), seconds.ravel())
        self._urgencies = np.exp(levels)
        self._least_per_s = least_per_s
        self._most_per_s = most_per_s

    def at(self, price: float) -> float:
        per_s = np.maximum(self._urgencies / math.sqrt(2 * price), self._least_per_s)
        return float(np.minimum(per_s, self._most_per_s) @ self._seconds)


class Fetches:
    """Unread stories, by priority: the logarithm of the attention that reading one rescues."""

    def __init__(self, priorities: Floats, counts: Floats) -> None:
        levels, counts = _pooled(np.maximum(priorities, _LOWEST_PRIORITY), counts)
        self._floors = levels - _POOL_WIDTH / 2
        self._counts = np.append(np.cumsum(counts[::-1])[::-1], 0)
        self._attention = np.append(np.cumsum((counts * np.exp(levels))[::-1])[::-1], 0)
        self.total = float(self._counts[0])

    def above(self, priority: float) -> float:
        return float(self._counts[self._floors.searchsorted(priority)])

    def share_of_attention_above(self, priority: float) -> float:
        everything = float(self._attention[0])
        return (
            self._attention[self._floors.searchsorted(priority)] / everything if everything else 1
        )


def least_priority(allowance: float, *queues: Fetches) -> float:
    """The priority at which the stories, best first, use up `allowance`."""
    if sum(queue.total for queue in queues) <= allowance:
        return -math.inf
    floors = np.unique(np.concatenate([queue._floors for queue in queues]))
    counts = sum(queue._counts[queue._floors.searchsorted(floors)] for queue in queues)
    floor = float(floors[np.count_nonzero(counts >= allowance) - 1])
    return floor if floor > _LOWEST_PRIORITY else -math.inf


def lowest_price(requests: float, wanted_at: Callable[[float], float]) -> float:
    """The lowest price at which no more than `requests` are wanted, or else the highest."""

    def fits(price: float) -> bool:
        # The tolerance lets a demand that is flat at its bound fit its own figure.
        return wanted_at(price) <= requests * (1 + 1e-9)

    low, high = LOWEST_PRICE, HIGHEST_PRICE
    if fits(low):
        return low
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


def _pooled(values: Floats, amounts: Floats) -> tuple[Floats, Floats]:
    """The distinct values, rounded and rising, and the amount at each."""
    pools = np.rint(values / _POOL_WIDTH).astype(np.int64)
    lowest = int(pools.min(initial=0))
    totals = np.bincount(pools - lowest, amounts).astype(np.float64)
    filled = np.flatnonzero(totals)
    return (filled + lowest).astype(np.float64) * _POOL_WIDTH, totals[filled]

"""Which sites to review next, in batches that are small enough never to hold up a crawl."""

import math
from collections.abc import Iterator

from freshcast.planning.frontier import Frontier

PAUSE_S = 0.1
"""The time left to the crawl between two steps of planning."""

# Work is counted in stories, and a site costs about this many by itself.
_SITE_WORK = 60
_BATCH_WORK = 400


class Rota:
    """Every site is reviewed once a period, and sooner on request."""

    def __init__(self, frontier: Frontier, period_s: float, now: float) -> None:
        self._frontier = frontier
        self._period_s = period_s
        self._round_at = now + period_s
        self._batch_at = -math.inf
        self._waiting: dict[str, None] = {}

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    @property
    def next_batch_at(self) -> float:
        return self._batch_at if self._waiting else max(self._batch_at, self._round_at)

    def hurry(self, site: str) -> None:
        self._waiting[site] = None

    def hurry_all(self) -> None:
        self._round_at = -math.inf

    def batch(self, now: float) -> Iterator[str]:
        """The sites to review now, if it is time for any."""
        if now < self.next_batch_at:
            return
        if now >= self._round_at:
            self._round_at = now + self._period_s
            self._waiting.update(dict.fromkeys(self._frontier.rates))
        self._batch_at, work = now + PAUSE_S, 0
        while self._waiting and work < _BATCH_WORK:
            site = next(iter(self._waiting))
            del self._waiting[site]
            work += _SITE_WORK + self._frontier.story_count(site)
            yield site

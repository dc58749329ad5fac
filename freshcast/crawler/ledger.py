"""Puts spending on record before it happens, so that a crash can waste budget but not reuse it."""

import asyncio

from freshcast.crawler.journal import Journal
from freshcast.planning.budget import Budget
from freshcast.records import HostRest
from freshcast.timeunits import MINUTE, start_of

_LARGEST_BLOCK = 50
_BLOCKS_PER_WINDOW = 100
# A request sent this close to a window's end may reach its server in the next.
_CROSSING_S = 5.0
# Starting again takes longer than this, so shorter gaps survive a crash by themselves.
_RESTART_S = 1.0


class Ledger:
    def __init__(self, journal: Journal, budget: Budget) -> None:
        self._journal = journal
        self._window_s = budget.window_s
        self._block = min(max(budget.limit // _BLOCKS_PER_WINDOW, 1), _LARGEST_BLOCK)
        self._minute = 0
        self._unused = 0
        self._booked: asyncio.Future[None] | None = None

    def book(self, now: float, host: str, host_delay_s: float) -> "asyncio.Future[None]":
        """Note a request that is about to leave. It must wait for the result."""
        batch = self._journal.batch
        if start_of(now, MINUTE) != self._minute:
            self.give_back()
            self._minute = start_of(now, MINUTE)
        if not self._unused:
            batch.spending[self._minute] += self._block
            self._unused, self._booked = self._block, None
        self._unused -= 1
        if self._may_cross(now):
            batch.spending[self._window_end(now)] += 1
            self._booked = None
        if host_delay_s > _RESTART_S:
            until = now + host_delay_s + _RESTART_S
            batch.rests[host] = HostRest(host=host, until=until, failures=0)
            self._booked = None
        if self._booked is None:
            self._booked = self._journal.commit()
        return self._booked

    def settle(self, sent_at: float, now: float, rest: HostRest) -> bool:
        """Note how a request ended. Returns whether that should be committed without delay."""
        batch = self._journal.batch
        window_end = self._window_end(sent_at)
        if correction := (now >= window_end) - self._may_cross(sent_at):
            batch.spending[window_end] += correction
        batch.rests[rest.host] = rest
        return rest.until > now + _RESTART_S

    def give_back(self) -> None:
        """Return the rest of the current block."""
        if self._unused:
            self._journal.batch.spending[self._minute] -= self._unused
            self._unused = 0

    def _window_end(self, moment: float) -> int:
        return start_of(moment, self._window_s) + self._window_s

    def _may_cross(self, sent_at: float) -> bool:
        return self._window_end(sent_at) - sent_at < _CROSSING_S

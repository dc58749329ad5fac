"""The requests that are under way. None leaves without a lease and a place in the ledger."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace

from freshcast.crawler.desk import Desk
from freshcast.crawler.exchange import Hop, Reply
from freshcast.crawler.host_leases import HostLeases
from freshcast.crawler.ledger import Ledger
from freshcast.errors import StoreError
from freshcast.records import HostRest

_ASK_AGAIN_S = 0.5
_MOST_CHORES, _MOST_READINGS = 32, 64
# The rest that another worker stored is by that worker's clock, so this much is waited anyway.
_LONGEST_GUARD_S = 1.0


class Outbox:
    def __init__(
        self, desk: Desk, ledger: Ledger, leases: HostLeases | None, wake: Callable[[], None]
    ) -> None:
        """`wake` is called when there may be something new to send."""
        self._desk, self._planner, self._clock = desk, desk.planner, desk.clock
        self._ledger, self._leases, self._wake = ledger, leases, wake
        self.hops: dict[str, Hop] = {}
        """By host."""
        self.readings: set[asyncio.Task[None]] = set()
        """One for each reply that is being acted on."""
        self._booked: deque[Hop] = deque()
        self._leasing: set[str] = set()
        self._chores: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self.hops or self._chores)

    @property
    def awaits_answers(self) -> bool:
        return bool(self._chores) or any(hop.has_left for hop in self.hops.values())

    @property
    def is_full(self) -> bool:
        """Or all that is due would be paid for at once, and its pages would wait in memory."""
        return len(self._chores) >= _MOST_CHORES or len(self.readings) >= _MOST_READINGS

    def has_lease(self, host: str) -> bool:
        """If not, it is asked for, and rests meanwhile."""
        if self._leases is None or host in self._leases:
            return True
        self._rest(host)
        if host not in self._leasing:
            self._leasing.add(host)
            self._in_background(self._lease(self._leases, host))
        return False

    def book(self, hop: Hop, now: float, put_back: Callable[[Hop], None]) -> bool:
        """True if it may leave now. Otherwise it comes from `pop_booked`, or is put back."""
        self.hops[hop.grant.host] = hop
        if not self._ledger.book_at_once(hop, now):
            self._in_background(self._book(hop, put_back))
            return False
        self._desk.progress.count_request(hop.purpose)
        return True

    def pop_booked(self) -> Hop | None:
        return self._booked.popleft() if self._booked else None

    def end(self, hop: Hop, reply: Reply, now: float) -> bool:
        """Free the host. Returns whether its rest should be committed without delay."""
        del self.hops[hop.grant.host]
        rest = self._planner.release(
            hop.grant, now, in_trouble=reply.host_in_trouble, retry_after_s=reply.retry_after_s
        )
        self._wake()
        return self._ledger.settle(hop, now, rest)

    def cancel(self, hop: Hop) -> None:
        """For one that never left."""
        del self.hops[hop.grant.host]
        self._planner.refund(hop.grant)
        self._ledger.cancel(hop)
        if hop.booked_at is not None:
            self._desk.progress.count_request(hop.purpose, -1)

    def give_up(self) -> None:
        """Wait for no more answers. That says nothing about the pages or their hosts."""
        for chore in self._chores:
            chore.cancel()
        self._booked.clear()
        for hop in [hop for hop in self.hops.values() if not hop.is_closed]:
            hop.is_closed = True
            if hop.deadline and not hop.deadline.expired():
                hop.deadline.reschedule(0)
            if hop.has_left:
                self.end(hop, Reply(), self._clock())
            else:
                self.cancel(hop)

    async def _book(self, hop: Hop, put_back: Callable[[Hop], None]) -> None:
        if await self._ledger.book(hop):
            self._desk.progress.count_request(hop.purpose)
            self._booked.append(hop)
        else:
            self.cancel(hop)
            self._rest(hop.grant.host)
            put_back(hop)

    async def _lease(self, leases: HostLeases, host: str) -> None:
        rest = await leases.lease(host, self._clock())
        self._leasing.remove(host)
        if rest:
            guarded = self._clock() + min(self._planner.host_delay_s(host), _LONGEST_GUARD_S)
            self._planner.observe_rest(replace(rest, until=max(rest.until, guarded)))

    def _rest(self, host: str) -> None:
        until = self._clock() + _ASK_AGAIN_S
        self._planner.observe_rest(HostRest(host=host, until=until, failures=0))

    def _in_background(self, chore: Coroutine[None, None, None]) -> None:
        def finish(task: "asyncio.Task[None]") -> None:
            self._chores.discard(task)
            with suppress(StoreError, asyncio.CancelledError):  # the shift ends for either
                task.result()
                self._wake()

        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(finish)

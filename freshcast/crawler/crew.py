"""Which sites are this process's: all on SQLite, and on PostgreSQL a leased share."""

import asyncio
import logging
import os
import random
import secrets
import socket
import time
import zlib
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from freshcast.crawler.host_leases import HostLeases
from freshcast.errors import OutageError, StoreError
from freshcast.records import Site
from freshcast.store import leases
from freshcast.store.database import Connection, Database
from freshcast.store.leases import Kind
from freshcast.urls import host_of

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

LEASE_S = 15.0
BEAT_S = 1.0
# A worker stops sending when this share of its lease has passed, well before another can start.
_TRUSTED_SHARE = 2 / 3
_LONGEST_GOODBYE_S = 3.0


class Term(NamedTuple):
    """What one shift may do. A later one has its own, so nothing left over can pass for it."""

    fence: Callable[[Connection], None]
    """Begins a transaction that can only be committed while the worker has its leases."""
    hosts: HostLeases | None
    """None if all are free to use."""


class Alone:
    """The only crawl on its database."""

    size = 1
    is_short_of_sites = False
    report = ""
    """What this worker tells the others of its needs."""
    peer_reports: Sequence[str] = ()

    @property
    def failure(self) -> StoreError | None:
        """Why this worker may no longer send or store anything."""
        return None

    async def share_of(self, sites: Sequence[Site]) -> Sequence[Site]:
        """The same object, for as long as the share stays the same."""
        return sites

    async def begin_term(self) -> Term:
        """Let go of every host, and of sites beyond the share. Nothing may be using them."""
        return Term(fence=lambda connection: None, hosts=None)

    def patience(self) -> AbstractAsyncContextManager[None]:
        """Raises OutageError if what is done within waits too long for the database."""
        return nullcontext()

    async def leave(self) -> None:
        """Let the others take over at once."""


class Crew(Alone):
    """One of several workers. Sites are shared out by the host of their first listing."""

    def __init__(self, database: Database, spider: str) -> None:
        self._database, self._spider = database, spider
        # Not the journal's thread: a long write must not cost the leases.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="freshcast-leases")
        self._name = self._team = ""
        self._failure: StoreError | None = OutageError("This worker has not joined yet.")
        self._trusted_until = self._short_since = 0.0
        self._heart: asyncio.Task[None] | None = None
        self._sites: Sequence[Site] = ()
        self._share: Sequence[Site] = ()
        self._homes = self._held = self._kept = frozenset[str]()
        self._shared_out: frozenset[str] | None = None
        self._hosts: HostLeases | None = None

    @property
    def failure(self) -> StoreError | None:
        if self._failure is None and _uptime_s() > self._trusted_until:
            self._failure = OutageError("This worker could not renew its leases in time.")
        return self._failure

    async def share_of(self, sites: Sequence[Site]) -> Sequence[Site]:
        if is_new_list := sites is not self._sites:
            self._sites, self._shared_out = sites, None
            self._homes = frozenset(host_of(site.home) for site in sites)
            # Workers with another list, as during an upgrade, each try to cover their own.
            self._team = f"{self._spider} {zlib.crc32(' '.join(sorted(self._homes)).encode()):x}"
        if self.failure:
            await self._join()
        elif is_new_list:
            await self._beat()
        if self._kept == self._shared_out and self._held != self._kept:
            await self._ask(self._release_spare_sites)
        if self._kept != self._shared_out:
            self._shared_out = self._kept
            self._share = [site for site in sites if host_of(site.home) in self._kept]
        return self._share

    async def begin_term(self) -> Term:
        await self._ask(lambda connection: leases.release(connection, Kind.HOST, None, self._name))
        await self._ask(self._release_spare_sites)
        self._hosts = HostLeases(self._name, self._ask)
        return Term(fence=partial(leases.fence, name=self._name), hosts=self._hosts)

    @asynccontextmanager
    async def patience(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(LEASE_S):
                yield
        except TimeoutError:
            raise OutageError(f"{self._database.name} has stopped answering.") from None

    async def leave(self) -> None:
        self._stop_heart()
        with suppress(StoreError, TimeoutError):  # the leases then run out by themselves
            async with asyncio.timeout(_LONGEST_GOODBYE_S):
                await self._ask(lambda connection: leases.leave(connection, self._name))
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _join(self) -> None:
        """Under a new name, so that nothing begun under the old one can be committed."""

        def join(connection: Connection) -> None:
            leases.leave(connection, self._name)
            self._name = f"{socket.gethostname()[:30]}-{os.getpid()}-{secrets.token_hex(4)}"
            self._held = self._kept = frozenset()
            leases.join(connection, self._name, self._team, LEASE_S)

        self._stop_heart()
        self._shared_out, self._short_since = None, _uptime_s()
        await self._ask(join)
        await self._beat()
        self._failure = None
        self._heart = asyncio.create_task(self._keep_beating())

    async def _keep_beating(self) -> None:
        with suppress(StoreError):  # now in `failure`
            while not self.failure:
                await asyncio.sleep(BEAT_S)
                await self._beat()

    async def _beat(self) -> None:
        began_at = _uptime_s()
        wanted = await self._ask(self._renew)
        if self._hosts is not None:
            self._hosts.wanted = wanted
        self._trusted_until = began_at + _TRUSTED_SHARE * LEASE_S

    def _renew(self, connection: Connection) -> list[str]:
        homes, name, own_team = self._homes, self._name, self._team
        living = leases.renew(connection, name, own_team, LEASE_S, self.report)
        team = [worker.name for worker in living if worker.team == own_team]
        if name not in team:
            raise OutageError("This worker's leases ran out as it renewed them.")
        quota = len(homes) // len(team) + (team.index(name) < len(homes) % len(team))
        if (missing := quota - len(self._held & homes)) > 0:
            free = list(homes - leases.taken(connection, Kind.SITES))
            chosen = random.sample(free, min(missing, len(free)))
            self._held |= set(leases.claim(connection, Kind.SITES, chosen, name))
        # Those in use come first, so that no more move than must.
        self._kept = frozenset(
            sorted(self._held & homes, key=self._kept.__contains__)[::-1][:quota]
        )
        self.size = len(living)
        self._note_shortfall(quota - len(self._kept))
        self.peer_reports = [w.report_json for w in living if w.report_json and w.name != name]
        return leases.wanted_from(connection, name)

    def _release_spare_sites(self, connection: Connection) -> None:
        spare = self._held - self._kept - (self._shared_out or frozenset())
        leases.release(connection, Kind.SITES, list(spare), self._name)
        self._held -= spare

    def _note_shortfall(self, missing: int) -> None:
        """A dead worker's sites come free within a lease. Any that do not are a live one's."""
        if not missing:
            self._short_since = _uptime_s()
        was_short, self.is_short_of_sites = self.is_short_of_sites, bool(missing)
        if _uptime_s() - self._short_since > 2 * LEASE_S:
            self.is_short_of_sites = False
            if was_short:
                logger.warning(
                    "%d of this worker's sites are held by one with another spider or site list. "
                    "Give spiders that crawl the same host a database each.",
                    missing,
                )

    async def _ask(self, operation: Callable[[Connection], Result]) -> Result:
        def run() -> Result:
            with self._database.one_by_one() as connection:
                return operation(connection)

        try:
            async with self.patience():
                return await asyncio.get_running_loop().run_in_executor(self._thread, run)
        except StoreError as error:
            self._failure = error
            raise

    def _stop_heart(self) -> None:
        if self._heart:
            self._heart.cancel()


def _uptime_s() -> float:
    """Goes on while the machine sleeps, where the system has such a clock."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()

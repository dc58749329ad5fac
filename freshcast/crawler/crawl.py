"""A running crawl: keeps a shift going on this process's sites, and the nightly refit."""

import asyncio
import atexit
import gc
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from freshcast.config.options import cautions
from freshcast.crawler.briefing import brief
from freshcast.crawler.callbacks import Callback, Role
from freshcast.crawler.crew import Alone, Crew, Term
from freshcast.crawler.exchange import Hop, Reply
from freshcast.crawler.nightly import NightlyRefit
from freshcast.crawler.progress import Progress
from freshcast.crawler.shift import Shift, needs_in
from freshcast.crawler.startup import Setup
from freshcast.crawler.webhook import Webhook
from freshcast.errors import FreshcastError, OutageError, StoreError
from freshcast.records import Site
from freshcast.terminal import counted

logger = logging.getLogger(__name__)

# While a thread reads a page, the reactor waits this long for the interpreter after every system
# call. Python's usual 5 ms adds up to requests that leave late; much less wastes CPU.
_THREAD_SWITCH_S = 0.001


class Crawl:
    def __init__(self, setup: Setup, report_every_s: float) -> None:
        self.setup, self.clock = setup, setup.clock
        self.progress = Progress(report_every_s, setup.clock())
        self.failure: FreshcastError | None = None
        """The error that ends the crawl."""
        self.shift: Shift | None = None
        self.wake: Callable[[], None] = lambda: None
        """Called when there may be something new to send."""
        # Scrapy skips `close` after a second Ctrl-C, or if another component fails to start.
        atexit.register(setup.resources.close)
        options, database = setup.options, setup.database
        self._once = options.once
        self._crew = Crew(database, setup.spider) if database.is_shared else Alone()
        self._nightly = NightlyRefit(database, options.refit_at, setup.clock)
        self._announced: Sequence[Site] = ()
        self._share: Sequence[Site] | None = None
        """What the shift was started for, or would have been if it were not empty."""
        self._is_paused = False
        self._webhook = None
        if options.webhook:
            self._webhook = Webhook(options.webhook, database, setup.spider, self._has_first_site)
        if options.metrics:
            from freshcast.crawler.metrics import serve

            serve(options.metrics, self.progress, setup)

    def start(self) -> None:
        self.setup.resources.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_THREAD_SWITCH_S)
        self._nightly.start()
        if self._webhook:
            self._webhook.start()

    @property
    def has_work(self) -> bool:
        """Always, unless the crawl is to do only what is due: a listing is never finished with."""
        source, shift = self.setup.source, self.shift
        if not (source.is_complete and source.sites and self._once):
            return not source.is_complete or bool(source.sites)
        is_settled = source.sites is self._announced and self._share is not None
        if not is_settled or self._crew.is_short_of_sites or self._nightly.is_running:
            return True
        if shift and shift.dispatcher.has_work(self.clock()):
            return True
        return self._webhook is not None and self._webhook.drain()

    @property
    def may_send(self) -> bool:
        return self.shift is not None and not (self.shift.is_ending or self.shift.failure)

    def may_leave(self, hop: Hop) -> bool:
        """Asked again at the last moment: the process may have been frozen since the grant."""
        return self.may_send and not hop.is_closed

    def next_hop(self) -> Hop | None:
        return (
            self.shift.dispatcher.next_hop(self.clock()) if self.shift and self.may_send else None
        )

    def seconds_to_next_hop(self) -> float | None:
        if not (self.shift and self.may_send):
            return None
        return self.shift.dispatcher.seconds_to_next_hop(self.clock())

    def receive(self, hop: Hop, reply: Reply, role: Role | None = None) -> Callback:
        """Take the reply to a request. What is returned says if the spider is to see it."""
        callback = Callback(role)
        if self.shift and self._close(hop):
            self.shift.receive(hop, reply, callback)
        else:
            callback.skip()
        return callback

    def send_instead(self, hop: Hop, request: object, url: str) -> None:
        if self.shift and not self.shift.dispatcher.may_replace(hop):
            self.receive(hop, Reply(problem="a downloader middleware keeps replacing its request"))
        elif self.shift and self._close(hop):
            self.shift.dispatcher.send_instead(hop, request, url, hop.ended_at or self.clock())

    async def keep_house(self) -> None:
        try:
            await self.setup.source.refresh()
            await self._keep_shift_going()
        except OutageError as error:
            await self.end_shift()
            if not self._is_paused:
                logger.warning("Pausing until the database answers again. %s", error)
            self._is_paused = True
        except StoreError as error:
            self.failure = error
        self.progress.report_if_due(self.shift.planner if self.shift else None, self.clock())

    async def end_shift(self, *, is_last: bool = False) -> None:
        self._share = None
        if shift := self.shift:
            await shift.end(is_last=is_last)
            self.shift, self.progress.sites = None, 0
            if not is_last:  # or the process would search it all as it exits
                gc.unfreeze()

    async def close(self) -> None:
        await self._nightly.stop()
        await self.end_shift(is_last=True)
        if self._webhook:
            await asyncio.to_thread(self._webhook.stop)
        await self._crew.leave()
        self.progress.report(self.clock())
        self.setup.resources.close()

    def _has_first_site(self) -> bool:
        """True for one worker."""
        share, sites = self._share, self.setup.source.sites
        return self.may_send and bool(share and share[0] == sites[0])

    def _close(self, hop: Hop) -> bool:
        """False if its shift has given it up, or is about to."""
        if hop.is_closed or not self.shift or self.shift.failure:
            return False
        hop.is_closed = True
        return True

    async def _keep_shift_going(self) -> None:
        if self.shift and (failure := self.shift.failure):
            raise failure
        if not (sites := self.setup.source.sites):
            return
        if await self._crew.share_of(sites) is not self._share:
            await self.end_shift()
            share = await self._crew.share_of(sites)
            await self._begin_shift(share, await self._crew.begin_term())
        if self.shift:
            async with self._crew.patience():
                await self.shift.keep_house()

    async def _begin_shift(self, share: Sequence[Site], term: Term) -> None:
        setup, crew = self.setup, self._crew
        is_first = not self._announced
        if self._is_paused:
            logger.info("The database answers again. Resuming.")
            self._is_paused = False
        if setup.source.sites is not self._announced:
            self._announce()
        if setup.database.is_shared:
            logger.info(
                "This worker has %d of the sites, among %s.",
                len(share),
                counted(crew.size, "worker"),
            )
        if share:
            # Collecting garbage among all that is loaded would take longer than loading it, and
            # later would stall the reactor.
            gc.disable()
            try:
                peers = needs_in(crew.peer_reports)
                briefing = await asyncio.to_thread(brief, setup, share, peers, term.fence)
            finally:
                gc.enable()
            gc.freeze()
            self.shift = Shift(setup, share, briefing, crew, term, self.progress, self.wake)
            self.progress.account, self.progress.sites = briefing.planner.account, len(share)
            self.wake()
        if is_first:
            with suppress(OutageError):  # the next night will do
                await self._nightly.catch_up()
        self._share = share

    def _announce(self) -> None:
        setup, rules = self.setup, self.setup.options.rules
        self._announced = setup.source.sites
        for caution in cautions(setup.settings, rules, self._announced):
            logger.warning("%s", caution)
        logger.info(
            "Watching %s with the %s policy, on a budget of %s. Storing in %s. %s.",
            counted(len(self._announced), "site"),
            rules.policy,
            rules.budget,
            setup.database.name,
            "Only what is due is done" if self._once else "Ctrl-C stops",
        )

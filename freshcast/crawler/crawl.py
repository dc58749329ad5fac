"""A running crawl: joins the planner, the store and the nightly refit, and keeps house."""

import asyncio
import atexit
import gc
import logging
import sys
from contextlib import suppress

from scrapy.crawler import Crawler

from freshcast.crawler.desk import Desk
from freshcast.crawler.dispatcher import Dispatcher
from freshcast.crawler.exchange import Hop, Reply
from freshcast.crawler.journal import Journal
from freshcast.crawler.nightly import NightlyRefit
from freshcast.crawler.polls import Polls
from freshcast.crawler.progress import Progress
from freshcast.crawler.recorder import Recorder
from freshcast.crawler.robots import Robots
from freshcast.crawler.startup import Setup
from freshcast.crawler.visits import Visits
from freshcast.errors import StoreError
from freshcast.planning.arrivals import Reception
from freshcast.planning.planner import Planner
from freshcast.recall import allocation_json
from freshcast.records import Version
from freshcast.store import crawls, history

logger = logging.getLogger(__name__)

# While a thread reads a page, the reactor waits this long for the interpreter after every system
# call. Python's usual 5 ms adds up to requests that leave late.
_THREAD_SWITCH_S = 0.0001


class Crawl:
    def __init__(self, setup: Setup, crawler: Crawler) -> None:
        options, settings = setup.options, crawler.settings
        self.clock = setup.clock
        self.sites = {site.name: site for site in setup.sites}
        self.downloads_abandoned = asyncio.Event()
        """Set when the crawl is stopping and will wait for no more answers."""
        self._crawler = crawler
        self._resources = setup.resources
        # Scrapy skips `close` after a second Ctrl-C, or if another component fails to start.
        atexit.register(self._resources.close)
        self._needs_refit = setup.needs_refit
        self._last_refit_at = setup.last_refit_at
        self._planner = Planner(options.rules, setup.memory, setup.started_at)
        self._journal = Journal(setup.database)
        self._progress = Progress(
            self._planner, settings.getfloat("LOGSTATS_INTERVAL"), setup.started_at
        )
        self._desk = Desk(
            planner=self._planner,
            journal=self._journal,
            progress=self._progress,
            sites=self.sites,
            listing_hints=setup.listing_hints,
            story_hints=setup.story_hints,
        )
        user_agent = settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"]
        robots = Robots(user_agent, setup.robots_files)
        reception = Reception(options.rules.budget, setup.memory.stories)
        polls = Polls(self._desk, robots, reception, discovers=options.discovers)
        self._recorder = Recorder(self._desk, polls, Visits(self._desk, options.change_test))
        self._dispatcher = Dispatcher(self._desk, self._recorder, robots)
        self._nightly = NightlyRefit(setup.database.backend.location, options.refit_at)

    @property
    def failure(self) -> StoreError | None:
        return self._journal.failure

    def start(self) -> None:
        self._resources.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_THREAD_SWITCH_S)
        # A full collection of the imported libraries' objects would stall the reactor.
        gc.freeze()
        self._resources.callback(gc.unfreeze)
        self._nightly.start(catch_up=self._needs_refit)

    def next_hop(self) -> Hop | None:
        return None if self.failure else self._dispatcher.next_hop(self.clock())

    def seconds_to_next_hop(self) -> float:
        return self._planner.next_decision_at() - self.clock()

    async def receive(self, hop: Hop, reply: Reply) -> Version | None:
        if not reply.status and (self.failure or self.downloads_abandoned.is_set()):
            return None  # cut short by us, so it says nothing about the page or its host
        try:
            return await self._dispatcher.receive(hop, reply, hop.ended_at or self.clock())
        except StoreError:
            return None  # now in `failure`, which ends the crawl

    async def keep_house(self) -> None:
        """Commit what has been noted, report, and take up any refit that has finished."""
        self._recorder.forget_retired()
        self._progress.report_if_due(self.clock())
        self._publish_stats()
        with suppress(StoreError):  # now in `failure`, which ends the crawl
            await self._take_up_refit()
            standing = allocation_json(self._planner.allocation)
            await self._journal.write(crawls.save_standing, "news", standing, self.clock())

    async def close(self) -> None:
        await self._nightly.stop()
        self._recorder.forget_retired()
        self._dispatcher.ledger.give_back()
        with suppress(StoreError):
            await self._journal.commit()
        self._progress.report(self.clock())
        self._publish_stats()
        self._desk.readers.close()
        self._journal.close()
        self._resources.close()

    def _publish_stats(self) -> None:
        for name, value in self._progress.stats().items():
            self._crawler.stats.set_value(name, value)

    async def _take_up_refit(self) -> None:
        refit_at = await self._journal.read(history.last_refit_at)
        if refit_at == self._last_refit_at:
            return
        self._last_refit_at = refit_at
        if models := await self._journal.read(history.load_models):
            self._planner.observe_models(models)
            self._progress.count("refits")
            count = len(models.keys() & self.sites.keys())
            logger.info("Using new forecasts for %d of %d sites.", count, len(self.sites))

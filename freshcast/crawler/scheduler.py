"""The Scrapy scheduler: hands the engine each request at the moment that the planner chose."""

import asyncio
import logging
from contextlib import suppress
from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from freshcast.crawler.exchange import HOP, Reply
from freshcast.crawler.spider import NewsSpider

logger = logging.getLogger(__name__)

_HOUSEKEEPING_S = 0.5
_GRACE_S = 1.0
"""How long requests that are under way may take once the crawl is stopping."""


class Scheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        assert isinstance(crawler.spider, NewsSpider)
        self._crawler = crawler
        self._spider = crawler.spider
        self._crawl = crawler.spider.crawl
        # A quiet engine asks for work only every five seconds, unless it is given a request.
        self._wake_up = Request("data:,freshcast-wake-up", dont_filter=True)
        self._engine_has_asked = False
        self._alarm: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[object]] = set()
        self._housekeeping: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._crawl.start()
        self._housekeeping = asyncio.ensure_future(self._keep_house())

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close())

    def has_pending_requests(self) -> bool:
        """Always: a listing is never finished with."""
        return True

    def enqueue_request(self, request: Request) -> bool:
        """Refuse requests that the planner did not make, since no budget pays for them."""
        if request is self._wake_up:
            return True
        logger.warning("Dropping %s: only Freshcast may make the news spider's requests.", request)
        if hop := request.meta.get(HOP):
            reply = Reply(problem="a downloader middleware replaced the request")
            self._in_background(asyncio.ensure_future(self._crawl.receive(hop, reply)))
        return False

    def next_request(self) -> Request | None:
        self._engine_has_asked = True
        if hop := self._crawl.next_hop():
            return self._spider.request_for(hop)
        if self._alarm:
            self._alarm.cancel()
        if not self._crawl.failure:
            wait_s = max(0.0, self._crawl.seconds_to_next_hop())
            self._alarm = asyncio.get_event_loop().call_later(wait_s, self._wake_engine)
        return None

    def _wake_engine(self) -> None:
        self._crawler.engine.crawl(self._wake_up)

    async def _keep_house(self) -> None:
        while not (self._crawl.failure or self._is_stopping()):
            await self._crawl.keep_house()
            # Also covers a plan that a new forecast or a stepped clock has put out of date.
            if self._engine_has_asked:
                self._wake_engine()
            await asyncio.sleep(_HOUSEKEEPING_S)
        if self._crawl.failure:
            logger.error("Stopping. %s", self._crawl.failure)
            closing = self._crawler.engine.close_spider_async(reason="freshcast_store_failed")
            self._in_background(asyncio.ensure_future(closing))
        # The engine waits for every download, which for a host that hangs is the whole timeout.
        await asyncio.sleep(_GRACE_S)
        self._crawl.downloads_abandoned.set()

    def _is_stopping(self) -> bool:
        """No signal tells of a stop, but then the engine refuses work without being overloaded."""
        engine = self._crawler.engine
        slot = engine.scraper.slot
        if not self._engine_has_asked or slot is None:
            return False
        is_overloaded = engine.downloader.needs_backout() or slot.needs_backout()
        return not engine.running or (engine.needs_backout() and not is_overloaded)

    def _in_background(self, task: "asyncio.Task[object]") -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _close(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if self._housekeeping:
            self._housekeeping.cancel()
            with suppress(asyncio.CancelledError):
                await self._housekeeping
        await self._crawl.close()

"""The Scrapy scheduler: hands the engine each request at the moment that the planner chose."""

import asyncio
import logging
import time
from collections.abc import Sized
from contextlib import suppress
from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from freshcast.crawler.addon import bridge_of
from freshcast.crawler.exchange import HOP, Hop, Reply
from freshcast.errors import FreshcastError

logger = logging.getLogger(__name__)

_HOUSEKEEPING_S = 0.5
_AT_FIRST_S = 0.02
# A request that has been out of the downloader for this long, with no word of it, is gone.
_LOST_AFTER_S = 3.0


class Scheduler(BaseScheduler):
    """Wraps the project's own scheduler, which keeps the requests that are not managed."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._bridge = crawler, bridge_of(crawler)
        self._crawl = self._bridge.crawl
        self._own: BaseScheduler | None = None
        if self._crawl.setup.is_hosted:
            self._own = build_from_crawler(load_object(self._bridge.own_scheduler), crawler)
        # A quiet engine asks for work only every five seconds, unless it is given a request.
        self._wake_up = Request("data:,freshcast-wake-up", dont_filter=True)
        self._engine_has_asked = self._is_woken = False
        self._alarm: asyncio.TimerHandle | None = None
        self._sent: dict[Hop, tuple[Request, float]] = {}
        """Each with when it was last seen in the downloader."""
        self._closing = asyncio.Event()
        self._tasks: list[asyncio.Future[object]] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> Deferred[None] | None:
        self._crawl.wake = self._wake_engine
        self._crawl.start()
        self._tasks.append(asyncio.ensure_future(self._keep_house()))
        return (
            self._own.open(spider) if self._own is not None and hasattr(self._own, "open") else None
        )

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    def __len__(self) -> int:
        """Extensions ask for this. The planner's pages are not requests until they are due."""
        return len(self._own) if isinstance(self._own, Sized) else 0

    def __bool__(self) -> bool:
        return True

    def has_pending_requests(self) -> bool:
        return self._crawl.has_work or (self._own is not None and self._own.has_pending_requests())

    def enqueue_request(self, request: Request) -> bool:
        if request is self._wake_up:
            return True
        if hop := request.meta.get(HOP):
            self._crawl.send_instead(hop, request, request.url)
            return True
        if self._bridge.take_request(request):
            return True
        if self._own is not None:
            return self._own.enqueue_request(request)
        logger.warning("Dropping %s: only Freshcast may make the news spider's requests.", request)
        return False

    def next_request(self) -> Request | None:
        self._engine_has_asked, self._is_woken = True, False
        while hop := self._crawl.next_hop():
            if request := self._bridge.request_for(hop):
                self._sent[hop] = (request, time.monotonic())
                return request
        if self._alarm:
            self._alarm.cancel()
        if (wait_s := self._crawl.seconds_to_next_hop()) is not None:
            self._alarm = asyncio.get_event_loop().call_later(wait_s, self._wake_engine)
        return None if self._own is None else self._own.next_request()

    def _wake_engine(self) -> None:
        if self._engine_has_asked and not (self._is_woken or self._closing.is_set()):
            self._is_woken = True
            self._crawler.engine.crawl(self._wake_up)

    async def _keep_house(self) -> None:
        crawl = self._crawl
        try:
            while not (crawl.failure or self._is_stopping()):
                await crawl.keep_house()
                self._publish_stats()
                self._report_lost_requests()
                # Also covers a plan that a new forecast or a stepped clock has put out of date.
                self._is_woken = False
                self._wake_engine()
                with suppress(TimeoutError):
                    wait_s = _HOUSEKEEPING_S if crawl.setup.source.sites else _AT_FIRST_S
                    await asyncio.wait_for(self._closing.wait(), wait_s)
        except Exception as error:  # or the crawl would go on, and store nothing
            logger.exception("This is a bug in Freshcast.")
            crawl.failure = FreshcastError(f"An internal error ended the crawl: {error!r}")
        if crawl.failure:
            logger.error("Stopping. %s", crawl.failure)
            closing = self._crawler.engine.close_spider_async(reason="freshcast_store_failed")
            self._tasks.append(asyncio.ensure_future(closing))
        # The engine waits for every download, which for a host that hangs is the whole timeout.
        await crawl.end_shift(is_last=True)

    def _report_lost_requests(self) -> None:
        """A middleware can put a request that knows nothing of its hop in the place of ours."""
        active, now = self._crawler.engine.downloader.active, time.monotonic()
        self._sent = {
            hop: (request, now if request in active else seen_at)
            for hop, (request, seen_at) in self._sent.items()
            if not hop.is_closed
        }
        for hop, (_, seen_at) in self._sent.items():
            if now - seen_at > _LOST_AFTER_S:
                self._crawl.receive(hop, Reply(problem="a downloader middleware dropped it"))

    def _is_stopping(self) -> bool:
        """No signal tells of a stop, but then the engine refuses work without being overloaded."""
        engine = self._crawler.engine
        slot = engine.scraper.slot
        if self._closing.is_set() or not self._engine_has_asked or slot is None:
            return self._closing.is_set()
        is_overloaded = engine.downloader.needs_backout() or slot.needs_backout()
        return not engine.running or (engine.needs_backout() and not is_overloaded)

    def _publish_stats(self) -> None:
        for name, value in self._crawl.progress.values().items():
            self._crawler.stats.set_value(f"freshcast/{name}", value)

    async def _close(self, reason: str) -> None:
        self._closing.set()
        if self._alarm:
            self._alarm.cancel()
        if self._tasks:
            await self._tasks[0]
        await self._crawl.close()
        self._publish_stats()
        if self._own is not None and hasattr(self._own, "close"):
            await ensure_awaitable(self._own.close(reason))

"""The two outermost middlewares, which see responses and output after the project's own have."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from freshcast.crawler.addon import bridge_of
from freshcast.crawler.exchange import HOP
from freshcast.crawler.site_sources import StartRequests

logger = logging.getLogger(__name__)

# A huge sitemap must not hold up the reactor, and with it the renewal of leases.
_REQUESTS_BETWEEN_PAUSES = 100


class _Middleware:
    def __init__(self, crawler: Crawler) -> None:
        self._bridge = bridge_of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


class Courier(_Middleware):
    """A downloader middleware: gives each response to the crawl, and only news to the spider."""

    async def process_response(self, request: Request, response: Response) -> Response:
        hop = request.meta.get(HOP)
        return await self._bridge.take_response(hop, request, response) if hop else response


class Collector(_Middleware):
    """A spider middleware: gives the spider's requests to the crawl, and lets its items pass."""

    async def process_start(self, start: AsyncIterator[object]) -> AsyncIterator[object]:
        source, crawl = self._bridge.crawl.setup.source, self._bridge.crawl
        assert isinstance(source, StartRequests)
        is_empty = True
        try:
            async for output in start:
                is_empty = False
                if isinstance(output, Request):
                    self._bridge.offer(output, source.add)
                    await asyncio.sleep(0)
                else:
                    yield output
        finally:
            source.end()
        if is_empty:
            logger.warning(
                "The spider %s has no start requests, so there is nothing to watch. Give it "
                "start_urls or `async def start()`: Scrapy no longer calls start_requests().",
                crawl.setup.spider,
            )

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[object]
    ) -> AsyncIterator[object]:
        callback = self._bridge.callback_of(response)
        try:
            async for output in result:
                if callback and isinstance(output, Request):
                    self._bridge.offer(output, callback.output.asked.append)
                    if not len(callback.output.asked) % _REQUESTS_BETWEEN_PAUSES:
                        await asyncio.sleep(0)
                    continue
                if callback and output is not None:
                    callback.output.has_items = True
                yield output
        finally:
            if callback:
                callback.finish()

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        self._bridge.note_exception(response)

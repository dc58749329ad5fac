"""Scrapy's HTTP handler, made to send exactly one request each time, and to stop promptly."""

import asyncio
from typing import Any

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.internet._sslverify import ClientTLSOptions
from twisted.web.iweb import IPolicyForHTTPS
from zope.interface import implementer

from freshcast.crawler.exchange import HOP
from freshcast.crawler.spider import NewsSpider


class DownloadHandler(HTTP11DownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        assert isinstance(crawler.spider, NewsSpider)
        self._crawl = crawler.spider.crawl
        # When a kept-alive connection drops, Twisted silently sends the request again, which the
        # server would see but the budget would not.
        self._pool.persistent = False
        if crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
            self._contextFactory = _SharedTrust(self._contextFactory)  # type: ignore[assignment]

    async def download_request(self, request: Request) -> Response:
        download = asyncio.ensure_future(super().download_request(request))
        abandoned = asyncio.ensure_future(self._crawl.downloads_abandoned.wait())
        try:
            await asyncio.wait([download, abandoned], return_when=asyncio.FIRST_COMPLETED)
            if download.done():
                return download.result()
            raise IgnoreRequest("the crawl is stopping")
        finally:
            request.meta[HOP].ended_at = self._crawl.clock()
            download.cancel()
            abandoned.cancel()


@implementer(IPolicyForHTTPS)
class _SharedTrust:
    """Loads the trusted certificates once, not for 14 ms on the reactor at every connection.

    The host name is still verified for each connection.
    """

    def __init__(self, policy: Any) -> None:
        self._connect = policy.creatorForNetloc(b"localhost", 443)._createConnection

    def creatorForNetloc(self, hostname: bytes, port: int) -> ClientTLSOptions:
        return ClientTLSOptions(self._connect, hostname.decode("ascii"))

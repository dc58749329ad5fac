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

from freshcast.crawler.addon import bridge_of
from freshcast.crawler.exchange import HOP

# Shorter than servers keep an idle connection, so that one seldom drops just as it is used.
_KEEP_ALIVE_S = 3


class DownloadHandler(HTTP11DownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._crawl = bridge_of(crawler).crawl
        # When a kept-alive connection drops, Twisted would silently send the request again, which
        # the server would see but the budget would not.
        self._pool.retryAutomatically = False
        self._pool.cachedConnectionTimeout = _KEEP_ALIVE_S
        if crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
            self._contextFactory = _SharedTrust(self._contextFactory)  # type: ignore[assignment]

    async def download_request(self, request: Request) -> Response:
        if (hop := request.meta.get(HOP)) is None:
            return await super().download_request(request)
        if not self._crawl.may_leave(hop):
            hop.has_left = False
            raise IgnoreRequest("its shift is ending")
        try:
            # The shift sets the deadline if it gives up waiting.
            async with asyncio.timeout(None) as hop.deadline:
                return await super().download_request(request)
        finally:
            hop.deadline, hop.ended_at = None, self._crawl.clock()


@implementer(IPolicyForHTTPS)
class _SharedTrust:
    """Loads the trusted certificates once, not for 14 ms on the reactor at every connection.

    The host name is still verified for each connection.
    """

    def __init__(self, policy: Any) -> None:
        self._connect = policy.creatorForNetloc(b"localhost", 443)._createConnection

    def creatorForNetloc(self, hostname: bytes, port: int) -> ClientTLSOptions:
        return ClientTLSOptions(self._connect, hostname.decode("ascii"))

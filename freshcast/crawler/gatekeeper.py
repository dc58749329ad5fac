"""The last check before a request leaves: that it is on record, and where it really goes."""

import asyncio
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import CannotResolveHostError, IgnoreRequest

from freshcast.crawler import addresses
from freshcast.crawler.exchange import HOP, Hop, PrivateAddressError
from freshcast.crawler.resolver import PinningResolver
from freshcast.crawler.spider import NewsSpider
from freshcast.records import Site
from freshcast.urls import host_of, origin_of


class Gatekeeper:
    """A downloader middleware."""

    def __init__(self, crawler: Crawler) -> None:
        assert isinstance(crawler.spider, NewsSpider)
        self._crawl = crawler.spider.crawl
        self._resolver = PinningResolver(self._crawl.clock)
        self._public_sites: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        hop: Hop | None = request.meta.get(HOP)
        if hop is None:
            raise IgnoreRequest("Freshcast did not plan this request, so no budget pays for it")
        await asyncio.shield(hop.booked)
        try:
            await self._check_address(hop)
        except CannotResolveHostError:
            # Behind a proxy, names often resolve only there.
            if not request.meta.get("proxy"):
                raise

    async def _check_address(self, hop: Hop) -> None:
        host, site = host_of(hop.url), self._crawl.sites[hop.grant.task.site]
        found = await self._resolver.resolve(host)
        is_named = any(hop.url in (url, f"{origin_of(url)}/robots.txt") for url in site.listings)
        if is_named:
            self._classify(site.name, found)
        elif not all(map(addresses.is_public, found)) and await self._is_public(site):
            raise PrivateAddressError(f"a public site may not lead to {host}, a private address")
        self._resolver.pin(host, found)

    async def _is_public(self, site: Site) -> bool:
        if site.name not in self._public_sites:
            try:
                self._classify(site.name, await self._resolver.resolve(host_of(site.listings[0])))
            except CannotResolveHostError:
                return True
        return site.name in self._public_sites

    def _classify(self, site: str, found: list[str]) -> None:
        """Once public, always public: a site cannot earn trust by changing its own DNS."""
        if any(map(addresses.is_public, found)):
            self._public_sites.add(site)

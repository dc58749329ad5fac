"""The last check before a request leaves: that it may, and where it really goes."""

from http import HTTPStatus
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import CannotResolveHostError, IgnoreRequest
from scrapy.http import Response

from freshcast.crawler import addresses
from freshcast.crawler.addon import bridge_of
from freshcast.crawler.exchange import HOP, Hop, PrivateAddressError
from freshcast.crawler.replies import from_response
from freshcast.crawler.resolver import PinningResolver
from freshcast.records import Site
from freshcast.urls import host_of, origin_of


class Gatekeeper:
    """A downloader middleware."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawl = bridge_of(crawler).crawl
        self._resolver = PinningResolver(self._crawl.clock)
        self._public_sites: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        hop: Hop | None = request.meta.get(HOP)
        if hop is None:
            if self._crawl.setup.is_hosted:
                return
            raise IgnoreRequest("Freshcast did not plan this request, so no budget pays for it")
        try:
            if (shift := self._crawl.shift) and not hop.is_closed:
                await self._check_address(hop, shift.desk.sites[hop.grant.task.site])
        except CannotResolveHostError:
            # Behind a proxy, names often resolve only there.
            if not request.meta.get("proxy"):
                raise
        if not self._crawl.may_leave(hop):
            raise IgnoreRequest("its shift is ending")
        hop.has_left = True

    def process_response(self, request: Request, response: Response) -> Response:
        if (hop := request.meta.get(HOP)) and response.status >= HTTPStatus.MULTIPLE_CHOICES:
            hop.retry_after_s = from_response(response).retry_after_s
        return response

    async def _check_address(self, hop: Hop, site: Site) -> None:
        host = host_of(hop.url)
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
                self._classify(site.name, await self._resolver.resolve(host_of(site.home)))
            except CannotResolveHostError:
                return True
        return site.name in self._public_sites

    def _classify(self, site: str, found: list[str]) -> None:
        """Once public, always public: a site cannot earn trust by changing its own DNS."""
        if any(map(addresses.is_public, found)):
            self._public_sites.add(site)

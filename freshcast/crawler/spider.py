"""The news spider: sends the crawl's requests, and yields an item for each stored version."""

import time
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from freshcast import __version__
from freshcast.crawler.addon import managed_spiders
from freshcast.crawler.crawl import Crawl
from freshcast.crawler.exchange import HOP, Hop
from freshcast.crawler.replies import from_error, from_response
from freshcast.crawler.startup import prepare
from freshcast.errors import ConfigError, FreshcastError

_HANDLER = "freshcast.crawler.handler.DownloadHandler"
_SAFE_SETTINGS = {
    # Both consoles run Python that is sent to them.
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "DOWNLOAD_HANDLERS": {
        **dict.fromkeys(("data", "file", "ftp", "s3")),
        **dict.fromkeys(("http", "https"), _HANDLER),
    },
    "DOWNLOAD_MAXSIZE": 10_000_000,
    "DOWNLOAD_WARNSIZE": 10_000_001,
    "DOWNLOAD_TIMEOUT": 30,
    # The cookie jar downloads a public suffix list, outside the budget.
    "COOKIES_ENABLED": False,
    # The planner holds each host to one request, so the shared limits only need to be out of the
    # way: were they reached, hosts that hang would hold up the rest.
    "CONCURRENT_REQUESTS": 500,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 200_000_000,
    "FEED_EXPORT_ENCODING": "utf-8",
}
_COMPONENTS: dict[str, dict[str, object]] = {
    # After the proxy middleware, so that the address guard knows of a proxy.
    "DOWNLOADER_MIDDLEWARES": {"freshcast.crawler.gatekeeper.Gatekeeper": 800},
    "EXTENSIONS": {"scrapy.extensions.logstats.LogStats": None},
    "FEED_EXPORTERS": {"csv": "freshcast.crawler.exporters.CsvItemExporter"},
}
# The crawl does all of these itself, so that every request goes through the planner.
_REQUEST_META = dict.fromkeys(
    ("dont_redirect", "dont_retry", "dont_obey_robotstxt", "handle_httpstatus_all"), True
)


class NewsSpider(Spider):
    """Watches news sites. `-a sites` is a site list, or URLs joined by commas."""

    name = "news"
    sites: object = None
    clock = staticmethod(time.time)
    crawl: Crawl

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        settings.setdict(_SAFE_SETTINGS, priority="spider")
        # Below a project's own, which may well say who runs the crawl.
        settings.set("USER_AGENT", f"Freshcast/{__version__}", priority="addon")
        super().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if unknown := sorted(n for n in kwargs if n != "sites" and not n.startswith("_")):
            raise ConfigError(
                f"The news spider has no argument {unknown[0]!r}. Example: -a sites=example.com, "
                "and -s for settings, as in -s FRESHCAST_BUDGET=5000/day"
            )
        if cls.name not in managed_spiders(crawler.settings):
            raise ConfigError(
                f"FRESHCAST_SPIDERS leaves out {cls.name!r}, which cannot run without Freshcast. "
                f"Example: FRESHCAST_SPIDERS={cls.name}"
            )
        # Not in update_settings: `scrapy crawl` afterwards resets these to the project's.
        for name, components in _COMPONENTS.items():
            crawler.settings[name].update(components, priority="addon")
        spider = super().from_crawler(crawler, *args, **kwargs)
        # This early, because -O empties its file as soon as the spider opens.
        spider.crawl = Crawl(prepare(crawler.settings, spider.sites, cls.clock), crawler)
        return spider

    @property
    def failure(self) -> FreshcastError | None:
        """The error that ended the crawl, if one did."""
        return self.crawl.failure

    def request_for(self, hop: Hop) -> Request:
        return Request(
            hop.url,
            callback=self.parse,
            errback=self.note_failure,
            headers=hop.headers,
            meta={**_REQUEST_META, HOP: hop},
            dont_filter=True,
        )

    async def parse(self, response: Response) -> AsyncIterator[dict[str, object]]:
        if version := await self.crawl.receive(response.meta[HOP], from_response(response)):
            yield version.as_item()

    async def note_failure(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        await self.crawl.receive(request.meta[HOP], from_error(failure.value))

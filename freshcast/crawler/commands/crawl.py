"""`scrapy crawl`, with Freshcast's errors as plain messages and a failing exit status."""

import argparse
import asyncio
import logging
import sys

from scrapy.commands import crawl
from scrapy.exceptions import UsageError

from freshcast.crawler.addon import Addon
from freshcast.crawler.scrapy_checks import check_scrapy_settings
from freshcast.errors import FreshcastError

# These list every component at start-up, which would push what matters off the first screen.
_CHATTY_LOGGERS = ("scrapy.addons", "scrapy.crawler", "scrapy.middleware", "alembic", "apscheduler")
# These log each unreadable page as an error; the crawl reports it once, with its URL.
_MUTED_LOGGERS = ("trafilatura", "charset_normalizer")


class Command(crawl.Command):
    requires_project = False

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        assert self.settings is not None
        try:
            check_scrapy_settings(self.settings)
        except FreshcastError as error:
            sys.exit(f"Error: {error}")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise UsageError("name one spider, as in: scrapy crawl news -a sites=example.com")
        process = self.crawler_process
        assert process is not None
        if args[0] not in process.spider_loader.list():
            raise UsageError(f"there is no spider named {args[0]!r}; try: scrapy crawl news")
        if process.settings.get("LOG_LEVEL") not in ("DEBUG", logging.DEBUG):
            for name in _CHATTY_LOGGERS:
                logging.getLogger(name).setLevel(logging.WARNING)
            for name in _MUTED_LOGGERS:
                logging.getLogger(name).setLevel(logging.CRITICAL)

        crawler = process.create_crawler(args[0])
        crawling = process.crawl(crawler, **opts.spargs)
        if not isinstance(crawling, asyncio.Task):
            raise UsageError("Freshcast needs Scrapy's default TWISTED_REACTOR, the asyncio one")
        try:
            process.start()
        except KeyboardInterrupt:  # before Scrapy's own handler is in place
            self.exitcode = 130
            return
        error = crawling.exception() if crawling.done() and not crawling.cancelled() else None
        if not error and (addon := crawler.get_addon(Addon)) and addon.bridge:
            error = addon.bridge.crawl.failure
        if isinstance(error, FreshcastError):
            sys.exit(f"Error: {error}")
        if error:
            raise error

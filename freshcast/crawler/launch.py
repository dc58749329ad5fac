"""Starts the news spider where there is no Scrapy project."""

from collections.abc import Sequence

from scrapy.cmdline import execute
from scrapy.settings import Settings

from freshcast.crawler import standalone


def launch(sites: Sequence[str] | None, scrapy_arguments: Sequence[str]) -> None:
    """Run `scrapy crawl news`, and exit with its status."""
    settings = Settings()
    settings.setmodule(standalone, priority="project")
    if sites:
        # Above the command line's -s, as -a sites is.
        settings.set("FRESHCAST_SITES", list(sites), priority=50)
    execute(["scrapy", "crawl", "news", *scrapy_arguments], settings)

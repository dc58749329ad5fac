"""Everything that can stop a crawl before it begins: settings, sites and the database."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from scrapy.settings import BaseSettings

from freshcast.config.options import PREFIX, SETTING_NAMES, Options, read_options
from freshcast.config.sites import SiteList
from freshcast.crawler.site_sources import NamedSites, StartRequests
from freshcast.errors import ConfigError
from freshcast.practice import newsroom
from freshcast.store.database import Database

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """A crawl that is ready to run."""

    spider: str
    clock: Callable[[], float]
    settings: Mapping[str, object]
    source: NamedSites | StartRequests
    database: Database
    user_agent: str
    obeys_robots: bool
    resources: ExitStack
    """To be closed when the crawl ends."""

    @property
    def options(self) -> Options:
        """The default budget follows the number of sites."""
        return read_options(self.settings, max(1, len(self.source.sites)))

    @property
    def is_hosted(self) -> bool:
        """Whether the spider is a project's own, whose callbacks say what the pages hold."""
        return isinstance(self.source, StartRequests)


def prepare(
    settings: BaseSettings,
    spider: str,
    clock: Callable[[], float],
    *,
    is_hosted: bool,
    sites: object = None,
) -> Setup:
    """Check the settings and the site list, and open the database.

    Raises:
        FreshcastError: with the cause and the fix.
    """
    given: dict[str, object] = {n: os.environ[n] for n in SETTING_NAMES if n in os.environ}
    given |= {n: v for n, v in settings.items() if str(n).startswith(PREFIX) and v is not None}
    location = read_options(given, site_count=1).database.replace("%(name)s", spider)
    named = given.get(f"{PREFIX}SITES") if sites is None else sites
    source: NamedSites | StartRequests
    with ExitStack() as resources:
        if is_hosted:
            source = StartRequests()
        elif named is None:
            source, location = _open_practice(given, resources, clock())
            given = {**newsroom.SETTINGS, **given}
        else:
            source = NamedSites(named)
        read_options(given, site_count=1)
        database = resources.enter_context(Database(location, for_crawl=True))
        is_chosen = bool(settings.getpriority("ROBOTSTXT_OBEY"))
        return Setup(
            spider=spider,
            clock=clock,
            settings=given,
            source=source,
            database=database,
            user_agent=settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"] or "*",
            obeys_robots=not (is_hosted and is_chosen) or settings.getbool("ROBOTSTXT_OBEY"),
            resources=resources.pop_all(),
        )


def _open_practice(
    given: dict[str, object], resources: ExitStack, now: float
) -> tuple[NamedSites, str]:
    try:
        practice = resources.enter_context(newsroom.open_newsroom(now))
    except OSError as error:
        raise ConfigError(
            f"Cannot start the practice newsroom: {error}. "
            "It needs a temporary folder (TMPDIR) and a port on 127.0.0.1."
        ) from error
    logger.info(
        "No sites were given, so this is the practice newsroom: made-up sites on this machine, "
        "with a generated history and a throw-away database%s.\n%s\n"
        "To watch real sites, name them, or a file with one a line:\n"
        "    scrapy crawl news -a sites=example.com,example.org    (in the checkout)\n"
        "    freshcast crawl sites.txt                             (anywhere)",
        f" ({PREFIX}DATABASE is left alone)" if f"{PREFIX}DATABASE" in given else "",
        "\n".join(f"    {site.listings[0]}  {site.name}" for site in practice.sites),
    )
    return NamedSites([], SiteList(practice.sites, [])), str(practice.database)

"""Everything that can stop a crawl before it begins: settings, sites and the database."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from scrapy.settings import BaseSettings

from freshcast.config.options import PREFIX, SETTING_NAMES, Options, cautions, read_options
from freshcast.config.sites import read_sites
from freshcast.crawler import robots
from freshcast.crawler.nightly import was_missed
from freshcast.errors import ConfigError
from freshcast.planning.memory import Memory
from freshcast.practice import newsroom
from freshcast.recall import CrawlRecord, recall
from freshcast.records import FetchHints, Listing, RobotsFile, Site
from freshcast.store import conduct, crawls, history
from freshcast.store.database import Database
from freshcast.store.sites import register
from freshcast.terminal import counted

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """A crawl that is ready to run."""

    clock: Callable[[], float]
    started_at: float
    options: Options
    sites: Sequence[Site]
    database: Database
    memory: Memory
    listing_hints: dict[str, FetchHints]
    story_hints: dict[str, FetchHints]
    robots_files: Sequence[RobotsFile]
    last_refit_at: float | None
    needs_refit: bool
    resources: ExitStack
    """To be closed when the crawl ends."""


def prepare(settings: BaseSettings, sites_argument: object, clock: Callable[[], float]) -> Setup:
    """Check the settings, open the database, and load what earlier crawls left there.

    Raises:
        FreshcastError: with the cause and the fix.
    """
    given: dict[str, object] = {n: os.environ[n] for n in SETTING_NAMES if n in os.environ}
    given |= {n: v for n, v in settings.items() if str(n).startswith(PREFIX) and v is not None}
    named = given.get(f"{PREFIX}SITES") if sites_argument is None else sites_argument
    with ExitStack() as resources:
        if named is None:
            sites, options = _open_practice(given, resources, clock())
        else:
            site_list = read_sites(named)
            sites, options = site_list.sites, read_options(given, len(site_list.sites))
            for problem in site_list.problems:
                logger.warning("%s", problem)
        for caution in cautions(given, options.rules, sites):
            logger.warning("%s", caution)
        database = resources.enter_context(Database(options.database, for_crawl=True))
        setup = _load(database, options, sites, clock)
        logger.info(
            "Watching %s with the %s policy, on a budget of %s. Storing in %s. Ctrl-C stops.",
            counted(len(sites), "site"),
            options.rules.policy,
            options.rules.budget,
            database.name,
        )
        setup.resources.push(resources.pop_all())
        return setup


def _open_practice(
    given: dict[str, object], resources: ExitStack, now: float
) -> tuple[list[Site], Options]:
    options = read_options({**newsroom.SETTINGS, **given}, site_count=1)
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
    return practice.sites, replace(options, database=str(practice.database))


def _wanted(
    listings: Sequence[tuple[Listing, FetchHints]], options: Options
) -> list[tuple[Listing, FetchHints]]:
    """Without discovery, only the named listings and the parts of named indexes are polled."""
    kept: dict[str | None, tuple[Listing, FetchHints]] = {}
    for listing, hints in listings:
        if options.discovers or not listing.parent or (listing.is_part and listing.parent in kept):
            # Its next body is read even if it is the same: the site's patterns may have changed.
            kept[listing.url] = (listing, replace(hints, body_digest=""))
    return list(kept.values())


def _load(
    database: Database, options: Options, sites: Sequence[Site], clock: Callable[[], float]
) -> Setup:
    rules, now = options.rules, clock()
    with database.writing() as connection:
        listings = _wanted(register(connection, sites), options)
        record = CrawlRecord(spider="news", rules=rules, sites=sites, started_at=now, seen_at=now)
        crawls.save(connection, record.as_row())
    with database.reading() as connection:
        # Stored waits were chosen under the old settings; a start always tries again.
        polled = [replace(listing, retry_at=0.0) for listing, _ in listings]
        memory, story_hints = recall(connection, rules, sites, polled, now)
        last_refit_at = history.last_refit_at(connection)
        return Setup(
            clock=clock,
            started_at=now,
            options=options,
            sites=sites,
            database=database,
            memory=memory,
            listing_hints={listing.url: hints for listing, hints in listings},
            story_hints=story_hints,
            robots_files=conduct.robots_files_since(connection, now - robots.LIFETIME_S),
            last_refit_at=last_refit_at,
            needs_refit=history.has_counts(connection)
            and was_missed(options.refit_at, last_refit_at, now),
            resources=ExitStack(),
        )

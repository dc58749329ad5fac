"""Loads a trace into a crawl's database as history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from freshcast.config.site_values import listing_url
from freshcast.evaluation.history import covered_pages, hourly_tallies, life_of
from freshcast.evaluation.trace import Source
from freshcast.records import Site
from freshcast.store import history, lives, sites
from freshcast.store.database import Database
from freshcast.tables import name_key
from freshcast.timeunits import HOUR, start_of
from freshcast.urls import site_name_of


@dataclass(frozen=True, slots=True)
class Imported:
    source: str
    site: str
    hours: int
    pages: int
    is_unmatched: bool
    """No site has its name, and it gives no address by which a crawl could claim it."""


def import_sources(database: Database, sources: Sequence[Source], now: float) -> Iterator[Imported]:
    """Only hours of which a site has no record are added, so nothing is ever counted twice."""
    with database.reading() as connection:
        names = {name_key(site): site for site in sites.timezones(connection)}
        owners = sites.listing_owners(connection)
    for source in sources:
        url = listing_url(source.url or "")
        match = names.get(name_key(source.name)) or (url and _site_at(url, owners, names))
        past = source.known_at(now)
        pages = covered_pages(past)
        site = match or source.name
        with database.writing() as connection:
            if not match:
                sites.add(connection, Site(site, (url,) if url else ()))
            held = history.latest_counts(connection, site, None)
            tallies = {h: t for h, t in hourly_tallies(past, pages).items() if h not in held}
            pages = [page for page in pages if start_of(page.published_at, HOUR) in tallies]
            if tallies:
                sites.set_timezone(connection, site, source.timezone)
                history.add_counts(connection, site, tallies)
                lives.add_imported(connection, site, [life_of(page, past.end) for page in pages])
        if not match and url:
            owners[url] = site
        yield Imported(source.name, site, len(tallies), len(pages), not (match or url))


def _site_at(url: str, owners: Mapping[str, str], names: Mapping[str, str]) -> str | None:
    """The site with this listing or, failing that, the one that is named after its host."""
    return owners.get(url) or names.get(name_key(site_name_of(url)))

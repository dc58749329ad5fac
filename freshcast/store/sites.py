"""Sites, and which listings are whose."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, exists, func, insert, select, update

from freshcast.records import FetchHints, Listing, Site
from freshcast.store.postgres import take_turn
from freshcast.store.rows import from_row, site_id
from freshcast.store.schema import crawls, listings, requests, sites
from freshcast.urls import site_name_of

_NAMED = {"parent": None, "is_part": False, "is_active": True}


def register(connection: Connection, wanted: Sequence[Site]) -> None:
    """Add the sites and listings that are new.

    A new name takes over the history of an unwanted site that had a listing on the same host.
    """
    take_turn(connection, "sites")
    known, owners = timezones(connection), listing_owners(connection)
    named = set(connection.scalars(select(listings.c.url).filter_by(**_NAMED)))
    unwanted = known.keys() - {site.name for site in wanted}
    on_host = {site_name_of(url): owner for url, owner in owners.items() if owner in unwanted}
    for site in wanted:
        if site.name not in known:
            formers = [*map(owners.get, site.listings), on_host.get(site_name_of(site.home))]
            if former := next((name for name in formers if name in unwanted), None):
                unwanted.remove(former)
                connection.execute(update(sites).filter_by(name=former).values(name=site.name))
            else:
                add(connection, Site(site.name, ()))
        if site.timezone and site.timezone != known.get(site.name):
            set_timezone(connection, site.name, site.timezone)
        for url in site.listings:
            if url not in owners:
                _add_listing(connection, site.name, url)
            elif owners[url] != site.name or url not in named:
                moved = update(listings).filter_by(url=url)
                connection.execute(moved.values(site_id=site_id(site.name), **_NAMED))


def listings_of(connection: Connection, wanted: Sequence[Site]) -> list[tuple[Listing, FetchHints]]:
    """The registered sites' named listings, and those that they led to."""
    columns = [column for column in listings.c if column is not listings.c.ranking]
    rows = connection.execute(select(*columns, sites.c.name.label("site")).join(sites)).mappings()
    by_url = {row["url"]: (from_row(Listing, row), from_row(FetchHints, row)) for row in rows}
    offspring: dict[str | None, list[str]] = {}
    for url, (listing, _) in by_url.items():
        offspring.setdefault(listing.parent, []).append(url)
    found = [by_url[url] for site in wanted for url in site.listings]
    # What a spider's callbacks led to stays its site's, whichever pages the spider starts from.
    names = {site.name for site in wanted}
    was_asked_for = exists().where(
        requests.c.url == listings.c.url, requests.c.spider.in_(select(crawls.c.spider))
    )
    led_to = select(listings.c.url).where(listings.c.parent.is_not(None), was_asked_for)
    found += [by_url[url] for url in connection.scalars(led_to) if by_url[url][0].site in names]
    for parent, _ in found:  # which grows as it is read
        children = (by_url[url] for url in offspring.pop(parent.url, ()))
        found += [(replace(child, site=parent.site), hints) for child, hints in children]
    return list({listing.url: (listing, hints) for listing, hints in found}.values())


def add(connection: Connection, site: Site) -> None:
    """For a site whose name and listings are all new."""
    connection.execute(insert(sites).values(name=site.name))
    for url in site.listings:
        _add_listing(connection, site.name, url)


def _add_listing(connection: Connection, site: str, url: str) -> None:
    connection.execute(insert(listings).values(url=url, site_id=site_id(site)))


def timezones(connection: Connection) -> dict[str, str]:
    """Every site's, in order of name."""
    query = select(sites.c.name, sites.c.timezone).order_by(sites.c.name)
    return dict(connection.execute(query).all())


def set_timezone(connection: Connection, site: str, timezone: str) -> None:
    connection.execute(update(sites).filter_by(name=site).values(timezone=timezone))


def listing_owners(connection: Connection) -> dict[str, str]:
    """Each listing's site, in the order in which the listings were added."""
    query = select(listings.c.url, sites.c.name).join(sites).order_by(listings.c.id)
    return dict(connection.execute(query).all())


def last_polled_at(connection: Connection, site: str) -> float | None:
    query = select(func.max(listings.c.polled_at)).where(listings.c.site_id == site_id(site))
    polled_at: float | None = connection.scalar(query)
    return polled_at

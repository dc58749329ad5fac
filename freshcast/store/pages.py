"""Listings, their stories, and which story is on which listing."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, RowMapping, Table, bindparam, insert, or_, select, update

from freshcast.records import FetchHints, Listing, Story
from freshcast.store.rows import from_row, to_row
from freshcast.store.schema import listings, placements, sites, stories

_URLS_PER_QUERY = 500
_STORIES = select(stories, sites.c.name.label("site")).join(sites)
_IS_CURRENT = placements.c.unlisted_at.is_(None)


def current_links(connection: Connection) -> dict[str, dict[str, int]]:
    """The stories that each listing showed at its last poll, and where each arrived on it."""
    query = select(listings.c.url, stories.c.url, placements.c.position).select_from(placements)
    links: dict[str, dict[str, int]] = {}
    rows = connection.execute(query.join(listings).join(stories).where(_IS_CURRENT))
    for listing, story, position in rows:
        links.setdefault(listing, {})[story] = position
    return links


def live_stories(
    connection: Connection, site_names: Collection[str], changed_after: float
) -> list[tuple[Story, FetchHints]]:
    """The sites' stories that are unread, still listed, or changed lately."""
    query = _STORIES.where(
        ~stories.c.is_abandoned,
        or_(
            stories.c.changed_at.is_(None),
            stories.c.changed_at > changed_after,
            stories.c.id.in_(select(placements.c.story_id).where(_IS_CURRENT)),
        ),
    ).order_by(stories.c.id)
    return [_story(r) for r in connection.execute(query).mappings() if r["site"] in site_names]


def record_links(
    connection: Connection,
    listing: Listing,
    urls: Sequence[str],
    *,
    now: float,
    unseen_at: float | None,
    site_names: Collection[str],
) -> list[tuple[Story, FetchHints]]:
    """Store what a poll showed, and return those stories, old and new, in the same order.

    A story belongs to the first site that listed it, while that site is among `site_names`.
    """
    listing_id, own_site_id = connection.execute(
        select(listings.c.id, listings.c.site_id).where(listings.c.url == listing.url)
    ).one()
    positions = {url: position for position, url in enumerate(urls, start=1)}
    rows = _story_rows(connection, urls)
    if new_urls := [url for url in urls if url not in rows]:
        connection.execute(
            insert(stories).values(site_id=own_site_id, first_seen_at=now, unseen_at=unseen_at),
            [{"url": url, "position": positions[url]} for url in new_urls],
        )
        rows |= _story_rows(connection, new_urls)

    arrivals = _place(connection, listing_id, {rows[u]["id"]: positions[u] for u in urls}, now)
    for url, row in list(rows.items()):
        changes: dict[str, object] = {}
        if row["site"] not in site_names:
            changes["site_id"] = own_site_id
        if row["is_abandoned"] and row["id"] in arrivals:
            changes["is_abandoned"] = False  # put up afresh, so it may work now
        if changes:
            connection.execute(update(stories).where(stories.c.id == row["id"]).values(changes))
            rows |= _story_rows(connection, [url])
    return [_story(rows[url]) for url in urls]


def save_listings(
    connection: Connection, states: Mapping[str, Listing], hints: Mapping[str, FetchHints]
) -> None:
    _save(connection, listings, states)
    _save(connection, listings, hints)


def save_stories(
    connection: Connection, states: Mapping[str, Story], hints: Mapping[str, FetchHints]
) -> None:
    _save(connection, stories, states)
    _save(connection, stories, hints)


def _save(
    connection: Connection, table: Table, by_url: Mapping[str, Listing | Story | FetchHints]
) -> None:
    # In-links are counted by the store, which also hears of those to stories that left memory.
    kept = ("url", "site", "in_links")
    rows = [{"key": url, **to_row(record, without=kept)} for url, record in by_url.items()]
    if rows:
        connection.execute(update(table).where(table.c.url == bindparam("key")), rows)


def _place(
    connection: Connection, listing_id: int, positions: Mapping[int, int], now: float
) -> set[int]:
    """Close the stays that ended and open those that began. Returns the stories that arrived."""
    query = select(placements.c.story_id, placements.c.id)
    before = dict(
        connection.execute(query.where(placements.c.listing_id == listing_id, _IS_CURRENT)).all()
    )
    if ended := [{"key": before[story]} for story in before.keys() - positions.keys()]:
        statement = update(placements).where(placements.c.id == bindparam("key"))
        connection.execute(statement.values(unlisted_at=now), ended)
    arrivals = [story for story in positions if story not in before]
    if arrivals:
        connection.execute(
            insert(placements).values(listing_id=listing_id, listed_at=now),
            [{"story_id": story, "position": positions[story]} for story in arrivals],
        )
    return set(arrivals)


def _story_rows(connection: Connection, urls: Sequence[str]) -> dict[str, RowMapping]:
    rows: dict[str, RowMapping] = {}
    for start in range(0, len(urls), _URLS_PER_QUERY):
        query = _STORIES.where(stories.c.url.in_(urls[start : start + _URLS_PER_QUERY]))
        rows |= {row["url"]: row for row in connection.execute(query).mappings()}
    return rows


def _story(row: RowMapping) -> tuple[Story, FetchHints]:
    return from_row(Story, row), from_row(FetchHints, row)

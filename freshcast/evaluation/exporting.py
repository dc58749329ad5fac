"""A crawl's database as a trace."""

import math
from collections.abc import Iterator

from freshcast.errors import DataError
from freshcast.evaluation.trace import Event, EventKind, Source
from freshcast.records import Life, Story
from freshcast.store import lives, sites
from freshcast.store.database import Database
from freshcast.timeunits import HOUR

# A site's listings are all polled for the first time within about this long.
_FIRST_ROUND_S = HOUR
_MOMENT_S = 0.001


def crawled_sources(database: Database) -> list[Source]:
    sources = []
    with database.reading() as connection:
        urls = {site: url for url, site in reversed(sites.listing_owners(connection).items())}
        for site, timezone in sites.timezones(connection).items():
            if not (found := list(lives.crawled(connection, site, 0))):
                continue
            start = min(story.unseen_at or story.first_seen_at for story, _ in found)
            events = sorted(event for one in found for event in _events(*one, start))
            end = max(sites.last_polled_at(connection, site) or start, start, events[-1].at)
            sources.append(
                Source(
                    name=site,
                    timezone=timezone,
                    start=start,
                    end=end + _MOMENT_S,
                    events=events,
                    url=urls.get(site),
                )
            )
    if not sources:
        raise DataError("The crawl has found no story yet, so there is no trace. Let it run first.")
    return sources


def _events(story: Story, life: Life | None, start: float) -> Iterator[Event]:
    published_at = story.born_at or story.first_seen_at
    if story.unseen_at is None and story.first_seen_at < start + _FIRST_ROUND_S:
        # A first poll's backlog is put before the start, or it would read as a burst of news.
        published_at = min(published_at, start - _MOMENT_S)
    yield Event(published_at, story.url, EventKind.PUBLISH, story.position)
    for edit in life.edits if life else ():
        yield Event(edit.at, story.url, EventKind.UPDATE)
    if story.listed_s and story.unlisted_at < math.inf:
        yield Event(story.unlisted_at, story.url, EventKind.UNLIST)

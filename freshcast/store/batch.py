"""A crawl's writes, gathered so that many share one transaction."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from freshcast.records import FetchHints, HostRest, Listing, RobotsFile, Story, Tally, Version
from freshcast.store import conduct, history, pages, versions
from freshcast.store.database import Database


@dataclass
class Batch:
    """Where a page or host is noted twice, the later state wins."""

    listings: dict[str, Listing] = field(default_factory=dict)
    listing_hints: dict[str, FetchHints] = field(default_factory=dict)
    stories: dict[str, Story] = field(default_factory=dict)
    story_hints: dict[str, FetchHints] = field(default_factory=dict)
    versions: list[Version] = field(default_factory=list)
    counts: dict[str, dict[int, Tally]] = field(default_factory=dict)
    spending: Counter[int] = field(default_factory=Counter)
    rests: dict[str, HostRest] = field(default_factory=dict)
    robots_files: list[RobotsFile] = field(default_factory=list)

    def count(self, site: str, by_hour: Mapping[int, Tally]) -> None:
        counts = self.counts.setdefault(site, {})
        for hour, tally in by_hour.items():
            counts[hour] = counts.get(hour, Tally()) + tally

    def write(self, database: Database) -> None:
        if not any(vars(self).values()):
            return
        with database.writing() as connection:
            pages.save_listings(connection, self.listings, self.listing_hints)
            pages.save_stories(connection, self.stories, self.story_hints)
            for version in self.versions:
                versions.add_version(connection, version)
            for site, by_hour in self.counts.items():
                history.add_counts(connection, site, by_hour)
            conduct.add_spending(connection, self.spending)
            conduct.save_rests(connection, self.rests.values())
            conduct.save_robots_files(connection, self.robots_files)

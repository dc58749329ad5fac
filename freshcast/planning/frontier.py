"""The live pages: every listing, and the stories that are still worth a request."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from freshcast.forecasting.forecast import Forecast
from freshcast.forecasting.hazard import UNLISTED_HAZARD
from freshcast.mediamodel.attention import priority, quality_from_position
from freshcast.planning.rates import SiteRates
from freshcast.planning.rules import Rules
from freshcast.planning.urgency import Floats
from freshcast.records import HostRest, Listing, Story, Tally

# A backlog's stories went up at unknown times before we looked; this many lifetimes is a guess.
_BACKLOG_AGE = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """What a planner starts from: the listings to watch, and what earlier crawls learned."""

    listings: Sequence[Listing]
    stories: Sequence[Story] = ()
    links: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The stories on each listing at its last poll."""
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    forecasts: Mapping[str, Forecast] = field(default_factory=dict)
    rests: Sequence[HostRest] = ()
    spent: int = 0
    """Requests already made in the current window."""


class Frontier:
    def __init__(self, rules: Rules, memory: Memory) -> None:
        self._rules = rules
        self.listings = {listing.url: listing for listing in memory.listings}
        self.stories = {story.url: story for story in memory.stories}
        self.rates = {
            site: SiteRates(rules, count, memory.tallies.get(site, Tally()))
            for site, count in Counter(listing.site for listing in memory.listings).items()
        }
        self.adopt(memory.forecasts)
        self.links: dict[str, frozenset[str]] = {}
        self._times_listed: Counter[str] = Counter()
        for url in self.listings:
            self.relist(url, memory.links.get(url, ()))

    def adopt(self, forecasts: Mapping[str, Forecast]) -> None:
        for site in forecasts.keys() & self.rates.keys():
            self.rates[site].adopt(forecasts[site])

    def relist(self, listing_url: str, story_urls: Iterable[str]) -> None:
        """Note which stories a listing shows now."""
        before, after = self.links.get(listing_url, frozenset()), frozenset(story_urls)
        self.links[listing_url] = after
        self._times_listed.update(after - before)
        for url in before - after:
            self._times_listed[url] -= 1
            if not self._times_listed[url]:
                del self._times_listed[url]

    def is_listed(self, url: str) -> bool:
        return url in self._times_listed

    def is_live(self, story: Story, now: float) -> bool:
        if story.changed_at is None:
            return not story.is_abandoned
        if self.is_listed(story.url):
            return True
        is_recent = now - story.changed_at < self._rules.follow_unlisted_s
        return is_recent and self._rules.revisits_by_hazard

    def priority(self, story: Story) -> float:
        """Orders unread stories by q·e^(−a/τ), with age counted from first sight."""
        quality = quality_from_position(story.position)
        return priority(quality, story.first_seen_at, self._rules.tau_s)

    def edit_prospects(self, stories: Sequence[Story]) -> tuple[Floats, Floats, Floats]:
        """Each story's stake (q times the edits to expect), birth, and time of last change."""
        edits = {site: self.rates[site].edits_per_story for site in {s.site for s in stories}}
        stake = np.array([quality_from_position(s.position) * edits[s.site] for s in stories])
        stake *= [1.0 if self.is_listed(s.url) else UNLISTED_HAZARD for s in stories]
        backlog_age_s = _BACKLOG_AGE * self._rules.tau_s
        born_at = np.array([s.first_seen_at - s.is_backlog * backlog_age_s for s in stories])
        changed_at = np.array([s.changed_at or s.first_seen_at for s in stories])
        return stake, born_at, changed_at

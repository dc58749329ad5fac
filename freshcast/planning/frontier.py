"""The live pages: every listing, and the stories that are still worth a request."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from freshcast.arrays import Floats
from freshcast.forecasting.forecast import Forecast
from freshcast.forecasting.hazard import UNLISTED_HAZARD
from freshcast.mediamodel.attention import LONGEST_STAY_S, quality_from_position, updated_quality
from freshcast.planning.rates import SiteRates
from freshcast.planning.rules import Rules
from freshcast.planning.urgency import Prospects
from freshcast.records import HostRest, Listing, Story, Tally

# A backlog's stories went up at unknown times before we looked; this many lifetimes is a guess.
_BACKLOG_AGE = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """What a planner starts from: the listings to watch, and what earlier crawls learned."""

    listings: Sequence[Listing]
    stories: Sequence[Story] = ()
    links: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The stories on each listing at its last poll, and the position at which each arrived."""
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    recent_hours: Mapping[str, Mapping[int, Tally]] = field(default_factory=dict)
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
            site: SiteRates(
                rules, count, memory.tallies.get(site, Tally()), memory.recent_hours.get(site, {})
            )
            for site, count in Counter(listing.site for listing in memory.listings).items()
        }
        self.adopt(memory.forecasts)
        self.links = {url: dict(memory.links.get(url, {})) for url in self.listings}
        self._places: dict[str, list[int]] = {}
        """The positions that each listed story holds, one for each listing."""
        for positions in self.links.values():
            for url, position in positions.items():
                self._places.setdefault(url, []).append(position)

    def adopt(self, forecasts: Mapping[str, Forecast]) -> None:
        for site in forecasts.keys() & self.rates.keys():
            self.rates[site].adopt(forecasts[site])

    def stays(
        self, listing_url: str, listed: Sequence[Story] | None, since: float, now: float
    ) -> Tally:
        """The time that stories spent on a listing between two polls, and how many left it."""
        known = (self.stories.get(url) for url in self.links[listing_url])
        urls = {s.url for s in known if s and now - s.first_seen_at < LONGEST_STAY_S}
        left = 0 if listed is None else len(urls - {story.url for story in listed})
        return Tally(listed_s=(len(urls) - left / 2) * (now - since), unlistings=left)

    def relist(self, listing_url: str, listed: Sequence[Story], now: float) -> list[Story]:
        """Note which stories a listing shows. Returns the live ones whose standing changed."""
        before = self.links[listing_url]
        after = {
            story.url: before.get(
                story.url, story.position if story.first_seen_at == now else place
            )
            for place, story in enumerate(listed, start=1)
        }
        self.links[listing_url] = after
        left = [url for url in before if url not in after]
        for url in left:
            self._places[url].remove(before[url])
            if not self._places[url]:
                del self._places[url]
        for story in listed:
            if story.url not in before:
                self._places.setdefault(story.url, []).append(after[story.url])
            if not story.is_abandoned:
                self.stories.setdefault(story.url, story)

        touched = (self.stories[url] for url in (*left, *after) if url in self.stories)
        changed = [new for old in touched if (new := self._with_standing(old, now)) is not old]
        self.stories.update((story.url, story) for story in changed)
        return changed

    def is_listed(self, url: str) -> bool:
        return url in self._places

    def is_live(self, story: Story, now: float) -> bool:
        if story.changed_at is None:
            return not story.is_abandoned
        if self.is_listed(story.url):
            return True
        is_recent = now - story.changed_at < self._rules.follow_unlisted_s
        return is_recent and self._rules.revisits_by_hazard

    def qualities(self, stories: Sequence[Story], now: float) -> tuple[Floats, Floats]:
        """Each story's q as it stands at `now`, and its site's τ."""
        sites = {site: self.rates[site] for site in {story.site for story in stories}}
        by_site = {site: (rates.tau_s, rates.links_per_story) for site, rates in sites.items()}
        rows = [
            (
                story.placed_quality or quality_from_position(story.position),
                max(0.0, now - story.first_seen_at),
                story.listed_s + max(0.0, now - (story.listed_since or now)),
                story.in_links,
                *by_site[story.site],
            )
            for story in stories
        ]
        *evidence, tau_s, links_per_story = np.array(rows, dtype=np.float64).reshape(-1, 6).T
        return updated_quality(*evidence, tau_s=tau_s, links_per_story=links_per_story), tau_s

    def priorities(self, stories: Sequence[Story], now: float, as_of: float) -> Floats:
        """ln(q·e^(−a/τ)) at the moment `as_of`, with age counted from first sight."""
        quality, tau_s = self.qualities(stories, now)
        seen_at = np.array([story.first_seen_at for story in stories])
        priorities: Floats = np.log(quality) - (as_of - seen_at) / tau_s
        return priorities

    def edit_prospects(self, stories: Sequence[Story], now: float) -> Prospects:
        quality, tau_s = self.qualities(stories, now)
        edits = {site: self.rates[site].edits_per_story for site in {s.site for s in stories}}
        hazards = [
            edits[s.site] * (1 if s.url in self._places else UNLISTED_HAZARD) for s in stories
        ]
        is_backlog = np.array([story.unseen_at is None for story in stories])
        return Prospects(
            stake=quality * hazards,
            born_at=np.array([s.first_seen_at for s in stories])
            - is_backlog * _BACKLOG_AGE * tau_s,
            changed_at=np.array([s.changed_at or s.first_seen_at for s in stories]),
            tau_s=tau_s,
            edit_scale_s=self._rules.time_scale_s,
        )

    def _with_standing(self, story: Story, now: float) -> Story:
        """The story with its stay opened or closed, and credit for each listing that has it."""
        places = self._places.get(story.url)
        if not places:
            if story.listed_since is None:
                return story
            listed_s = story.listed_s + max(0.0, now - story.listed_since)
            return replace(story, listed_s=listed_s, listed_since=None)
        placed = sum(map(quality_from_position, places))
        if story.listed_since is not None and placed <= story.placed_quality:
            return story
        placed = max(placed, story.placed_quality)
        return replace(story, placed_quality=placed, listed_since=story.listed_since or now)

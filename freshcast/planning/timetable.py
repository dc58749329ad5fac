"""When each live page is next due, under an allocation."""

import math
import zlib
from collections.abc import Sequence

from freshcast.planning.allocation import Allocation
from freshcast.planning.appraisal import Appraiser
from freshcast.planning.placement import next_poll_at
from freshcast.planning.rates import SiteRates
from freshcast.planning.rules import Rules
from freshcast.records import Listing, Story
from freshcast.timeunits import MINUTE

# One story in this many gets a last look even if no edit is expected. Without that, a hazard that
# is thought to be low could never be found to be higher.
_STORIES_PER_LAST_LOOK = 10
_LAST_LOOK_AT = 0.9


class Timetable:
    def __init__(self, rules: Rules, allocation: Allocation) -> None:
        self._rules = rules
        self.allocation = allocation

    def poll_after(self, rates: SiteRates, polled_at: float, now: float) -> float:
        """When to follow the poll of `polled_at`. A time long past is not chosen."""
        rules, allocation = self._rules, self.allocation
        if not (rules.polls_by_rate and rates.is_known):
            return polled_at + allocation.fixed_interval_s
        earliest = max(polled_at + rules.min_interval_s, now - MINUTE)
        latest = polled_at + allocation.longest_interval_s
        return next_poll_at(rates, allocation.poll_price, polled_at, earliest, latest)

    def poll_due(self, listing: Listing, rates: SiteRates, now: float) -> float:
        if listing.polled_at is None:
            return listing.retry_at
        return max(self.poll_after(rates, listing.polled_at, now), listing.retry_at)

    def revisits_due(
        self, stories: Sequence[Story], appraiser: Appraiser, now: float
    ) -> list[float]:
        """For stories of one site that have been read; infinity where no revisit is planned."""
        if not stories or not self._rules.revisits_by_hazard:
            return [math.inf] * len(stories)
        due = appraiser.prospects(stories, now).due(self.allocation.revisit_price).tolist()
        return [
            self.no_sooner_than(story, min(at, self._last_look_at(story)))
            for at, story in zip(due, stories, strict=True)
        ]

    def no_sooner_than(self, story: Story, wanted_at: float) -> float:
        """The first time from `wanted_at` at which the story may be revisited."""
        earliest = (story.visited_at or 0.0) + self._rules.min_interval_s
        return max(wanted_at, earliest, story.retry_at)

    def _last_look_at(self, story: Story) -> float:
        at = (story.changed_at or 0.0) + _LAST_LOOK_AT * self._rules.follow_unlisted_s
        is_sampled = zlib.crc32(story.url.encode(errors="replace")) % _STORIES_PER_LAST_LOOK == 0
        return at if is_sampled and (story.visited_at or 0.0) < at else math.inf

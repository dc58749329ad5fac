"""When each live page is next due, under an allocation."""

import math
from collections.abc import Sequence

import numpy as np

from freshcast.planning.allocation import Allocation, is_polled_by_rate
from freshcast.planning.frontier import Frontier
from freshcast.planning.rules import Rules
from freshcast.planning.urgency import poll_gap_s
from freshcast.records import Listing, Story


class Timetable:
    def __init__(self, rules: Rules, frontier: Frontier, allocation: Allocation) -> None:
        self._rules = rules
        self._frontier = frontier
        self.allocation = allocation

    def gap_after_poll_s(self, listing: Listing, polled_at: float) -> float:
        allocation = self.allocation
        if not is_polled_by_rate(self._rules, self._frontier, listing.site):
            return allocation.fixed_interval_s
        rates = self._frontier.rates[listing.site]
        gap_s = poll_gap_s(rates, allocation.poll_pace, polled_at, allocation.longest_interval_s)
        return max(gap_s, self._rules.min_interval_s)

    def poll_due(self, listing: Listing) -> float:
        if listing.polled_at is None:
            return listing.retry_at
        usual = listing.polled_at + self.gap_after_poll_s(listing, listing.polled_at)
        return max(usual, listing.retry_at)

    def polls_before(self, listing: Listing, now: float, end: float) -> float:
        """About how many polls of `listing` fall between `now` and `end`, erring high."""
        moment = max(now, self.poll_due(listing))
        count = 0.0
        while moment < end:
            gap_s = self.gap_after_poll_s(listing, moment)
            polls = math.ceil(min(end - moment, max(gap_s, (end - now) / 12)) / gap_s)
            count += polls
            moment += polls * gap_s
        return count

    def revisits_due(self, stories: Sequence[Story], now: float) -> list[float]:
        """For stories that have been read; infinity where the policy has no revisit planned."""
        rules = self._rules
        if not stories or not rules.revisits_by_hazard:
            return [math.inf] * len(stories)
        visited_at = np.array([story.visited_at or 0.0 for story in stories])
        prospects = self._frontier.edit_prospects(stories, now)
        gap_s = prospects.gap_s(self.allocation.revisit_pace, visited_at)
        due = visited_at + np.maximum(gap_s, rules.min_interval_s)
        return [max(at, story.retry_at) for at, story in zip(due.tolist(), stories, strict=True)]

    def snapshot_due(self, story: Story, listed_at: float) -> float:
        """When to revisit a story for the snapshot that began at `listed_at`."""
        earliest = (story.visited_at or 0.0) + self._rules.min_interval_s
        return max(listed_at, earliest, story.retry_at)

"""Starts and stops the polling of discovered listings, as the roster decides."""

from collections.abc import Sequence
from dataclasses import replace

from freshcast.planning.frontier import Frontier
from freshcast.planning.memory import Memory
from freshcast.planning.roster import Offer, Roster
from freshcast.planning.rules import Rules
from freshcast.planning.schedule import Schedule
from freshcast.records import Listing, Story


class Sources:
    def __init__(
        self,
        rules: Rules,
        memory: Memory,
        frontier: Frontier,
        schedule: Schedule,
        revised: list[Listing | Story],
    ) -> None:
        """Every record that is changed here is added to `revised`."""
        self._frontier, self._schedule, self._revised = frontier, schedule, revised
        self._roster = Roster(
            rules, frontier, [one for one in memory.listings if not one.is_active]
        )
        self.born_after: dict[str, float] = {}
        """For a sitemap that is new in its index: the last poll of the index that lacked it."""

    def offer(
        self, parent: Listing, offers: Sequence[Offer], since: float | None, now: float
    ) -> None:
        before = {listing.url: listing for listing in self._frontier.listings_of(parent.site)}
        for listing in self._roster.consider(parent, offers, now):
            if since is not None and listing.is_part and listing.polled_at is None:
                self.born_after[listing.url] = since
            self._start(listing, now)
        after = self._frontier.listings_of(parent.site)
        self._revised += [one for one in after if one != before.get(one.url, one)]

    def take_on(self, url: str, site: str, now: float) -> None:
        self._start(self._roster.take_on(url, site, now), now)

    def wake(self, url: str, site: str, now: float) -> None:
        if listing := self._roster.wake(url, site, now):
            self._start(listing, now)

    def after_poll(
        self, before: Listing, came: Sequence[str], found: Sequence[str], now: float
    ) -> None:
        self.born_after.pop(before.url, None)
        self._revised += self._roster.observe(before, came, found, now)
        self.stop_if_spent(self._frontier.listings[before.url], now)
        if woken := self._roster.audit(before.site, now):
            self._start(woken, now)

    def stop_if_spent(self, listing: Listing, now: float) -> None:
        if self._roster.is_spent(listing):
            self.stop(listing, now)

    def stop(self, listing: Listing, now: float) -> None:
        """For a listing whose task is not open."""
        _, unlisted = self._frontier.relist(listing.url, [], now)
        self._frontier.remove_listing(listing)
        self._schedule.cancel_poll(listing)
        self._schedule.queue_stories(unlisted, now)
        self.born_after.pop(listing.url, None)
        self._roster.retire(retired := replace(listing, is_active=False))
        self._revised += [retired, *unlisted]

    def _start(self, listing: Listing, now: float) -> None:
        if listing.url not in self._frontier.listings:  # another site may have taken it on
            self._frontier.add_listing(listing)
            self._schedule.add_poll(listing, now)
            self._revised.append(listing)

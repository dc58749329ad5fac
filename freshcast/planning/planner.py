"""The one planner: observations in, "what next, and when" out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from freshcast.forecasting.forecast import Forecast
from freshcast.planning import backoff
from freshcast.planning.allocation import allocate
from freshcast.planning.budget import Account
from freshcast.planning.frontier import Frontier, Memory
from freshcast.planning.hosts import Gates, Hosts
from freshcast.planning.rules import Rules
from freshcast.planning.tasks import Grant, Kind, Task
from freshcast.planning.timetable import Timetable
from freshcast.records import HostRest, Listing, Story, Tally
from freshcast.timeunits import MINUTE
from freshcast.urls import host_of

_PLANS_PER_WINDOW = 12
_LONGEST_PLAN_S = 15 * MINUTE
# A plan is also redone once this share of the pages has changed, which keeps the cost linear.
_DRIFT_TO_REPLAN = 0.1
_HARMLESS_OUTAGE_S = 15 * MINUTE


class Planner:
    """Decides every request of a crawl, given only the time and what earlier requests showed.

    `take` grants one request, which the caller ends with `release`, or `refund` if it was not
    sent. The grant's task stays open until it is given to one `observe_` method or to `postpone`;
    before that, `resume` asks for a further request.
    """

    def __init__(self, rules: Rules, memory: Memory, now: float) -> None:
        self.rules = rules
        self.account = Account(rules.budget, now, memory.spent)
        self._frontier = Frontier(rules, memory)
        self._hosts = Hosts(rules.host_delay_s)
        for rest in memory.rests:
            self._hosts[rest.host].restore(rest)
        self._open: set[Task] = set()
        self._watched: set[str] = set()
        """Listings whose last attempt, since this planner started, succeeded."""
        self._snapshot_owed: dict[str, float] = {}
        """Stories to revisit for a snapshot, with the time of the poll that listed them."""
        self._retired: list[Story] = []
        self._now = now
        self._polls_reserved = 0.0
        self._replan(now)

    # Decisions

    def take(self, now: float) -> Grant | None:
        """The next request, if one is due and its host and the budget allow it."""
        self._now = now
        if now >= self._replan_at:
            self._replan(now)
        gates = self._gates()
        while (first := self._hosts.first_ready(gates)) and first[0] <= now:
            host = self._hosts[first[1]]
            if task := host.pop(gates, now):
                host.busy_since = now
                self._open.add(task)
                self.account.charge(paced=task.kind is not Kind.FETCH)
                return Grant(task, host.name)
        return None

    def next_decision_at(self) -> float:
        """`take` has nothing before this time, unless something is observed first."""
        first = self._hosts.first_ready(self._gates())
        return min(first[0], self._replan_at) if first else self._replan_at

    def release(
        self, grant: Grant, now: float, *, in_trouble: bool = False, retry_after_s: float = 0.0
    ) -> HostRest:
        """End a request that was answered, or failed, at `now`."""
        host = self._hosts[grant.host]
        host.note_answer(now, in_trouble=in_trouble, retry_after_s=retry_after_s)
        self.account.settle(now)
        return host.rest

    def refund(self, grant: Grant) -> None:
        self._hosts[grant.host].busy_since = None
        self.account.refund(paced=grant.task.kind is not Kind.FETCH)

    def resume(self, task: Task, host: str) -> None:
        self._hosts[host].resumed.append(task)

    def postpone(self, task: Task, until: float) -> None:
        """Put a task back, with nothing learned about its page."""
        if task.kind is Kind.POLL:
            self._close_poll(task, replace(self.listing(task.url), retry_at=until))
        else:
            self._close_visit(task, replace(self._frontier.stories[task.url], retry_at=until))

    # Observations

    def watched_since(self, listing_url: str, now: float) -> float | None:
        """The start of the stretch that a poll at `now` covers; None if it finds a backlog."""
        polled_at = self.listing(listing_url).polled_at
        if polled_at is None or polled_at > now:
            return None
        longest_s: float = _HARMLESS_OUTAGE_S
        if listing_url in self._watched:
            longest_s += self._timetable.allocation.longest_interval_s
        return polled_at if now - polled_at <= longest_s else None

    def observe_poll(
        self, task: Task, now: float, listed: Sequence[Story] | None
    ) -> tuple[Tally, list[Story]]:
        """Take in the stories that a listing shows, in order; None if it is unchanged.

        Stories first seen at `now` are the new ones. Returns what the poll adds to the site's
        counts, over the stretch since `watched_since`, and the stories whose record it changed.
        """
        frontier, rates = self._frontier, self._frontier.rates[task.site]
        self._now, tally, changed = now, Tally(), []
        if (since := self.watched_since(task.url, now)) is not None:
            new_pages = sum(story.first_seen_at == now for story in listed or ())
            tally = Tally(new_pages=new_pages, observed_s=(now - since) / rates.listing_count)
            tally += frontier.stays(task.url, listed, since, now)
            was_known = rates.is_known
            rates.count(tally, since, now)
            if rates.is_known != was_known:
                self._note_drift(len(frontier.stories) / len(frontier.rates) + 1)

        if listed is not None:
            unknown = [story.url for story in listed if story.url not in frontier.stories]
            changed = frontier.relist(task.url, listed, now)
            arrivals = [frontier.stories[url] for url in unknown if url in frontier.stories]
            self._queue_stories(arrivals)
            self._note_drift(len(arrivals))
        if self.rules.revisits_by_snapshot:
            self._begin_snapshot(task.url, now)
        self._watched.add(task.url)
        self._polls_reserved = max(0.0, self._polls_reserved - 1)
        self._close_poll(task, Listing(url=task.url, site=task.site, polled_at=now))
        return tally, changed

    def observe_poll_failure(self, task: Task, now: float) -> Listing:
        listing = self.listing(task.url)
        failures = listing.failures + 1
        usual_gap_s = self._timetable.gap_after_poll_s(listing, now)
        wait_s = backoff.listing_wait_s(failures, self.rules.min_interval_s, usual_gap_s)
        wait_s = min(wait_s, self._timetable.allocation.longest_interval_s)
        self._watched.discard(task.url)
        return self._close_poll(task, replace(listing, failures=failures, retry_at=now + wait_s))

    def observe_story(self, task: Task, now: float, *, changed: bool) -> Story:
        """Take in a successful reading. The first always counts as a change."""
        story = self._frontier.stories[task.url]
        if changed and task.kind is Kind.REVISIT:
            self._frontier.rates[task.site].tally += Tally(updates=1)
        changed_at = now if changed or story.changed_at is None else story.changed_at
        self._snapshot_owed.pop(task.url, None)
        read = replace(story, visited_at=now, checked_at=now, changed_at=changed_at)
        return self._close_visit(task, replace(read, failures=0, retry_at=0.0))

    def observe_story_failure(self, task: Task, now: float, *, refused: bool) -> Story:
        """`refused` is a settled answer, such as 404 or a wall, rather than an error."""
        story = self._frontier.stories[task.url]
        failures = story.failures + 1
        retry_at = now + backoff.story_wait_s(failures, self.rules.min_interval_s, refused=refused)
        is_hopeless = (refused and failures >= backoff.REFUSALS_TO_ABANDON) or (
            now - story.first_seen_at > backoff.UNREAD_LIFETIME_S
        )
        self._snapshot_owed.pop(task.url, None)
        story = replace(story, visited_at=now, failures=failures, retry_at=retry_at)
        return self._close_visit(
            task, replace(story, is_abandoned=is_hopeless and task.kind is Kind.FETCH)
        )

    def observe_forbidden(self, task: Task, until: float) -> Story:
        """robots.txt forbids the story, and will not be read again before `until`."""
        story = replace(self._frontier.stories[task.url], retry_at=until)
        return self._close_visit(task, replace(story, is_abandoned=task.kind is Kind.FETCH))

    def observe_in_link(self, url: str, site: str) -> None:
        """Another story links to this one. Its queued task is re-ranked at the next plan."""
        if site in self._frontier.rates:
            self._frontier.rates[site].tally += Tally(in_links=1)
        if story := self.story(url):
            self._frontier.stories[url] = replace(story, in_links=story.in_links + 1)

    def observe_crawl_delay(self, host: str, delay_s: float) -> None:
        delay_s = min(delay_s, backoff.LONGEST_REQUESTED_WAIT_S)
        self._hosts[host].delay_s = max(self.rules.host_delay_s, delay_s)

    def observe_forecasts(self, forecasts: Mapping[str, Forecast]) -> None:
        self._frontier.adopt(forecasts)
        self._replan_at = -math.inf

    # State

    def listing(self, url: str) -> Listing:
        return self._frontier.listings[url]

    def story(self, url: str) -> Story | None:
        """The story, if it is live."""
        return self._frontier.stories.get(url)

    def host_delay_s(self, host: str) -> float:
        return self._hosts[host].delay_s

    @property
    def slowed_interval_s(self) -> float | None:
        """The polling interval in force, if the budget cannot keep the one that was set."""
        allocation = self._timetable.allocation
        return allocation.fixed_interval_s if allocation.is_slowed else None

    def pop_retired(self) -> list[Story]:
        """The stories that have left memory since the last call."""
        retired, self._retired = self._retired, []
        return retired

    # Planning

    def _gates(self) -> Gates:
        account, allocation = self.account, self._timetable.allocation
        spare = account.left - self._polls_reserved
        return Gates(
            polls=account.left > 0,
            fetches=spare >= 1,
            revisits=spare - allocation.fetches_expected >= 1
            and account.left_at_pace > self._polls_reserved,
            least_priority=allocation.least_priority,
        )

    def _note_drift(self, pages: float) -> None:
        self._drift_left -= pages
        if self._drift_left < 0:
            self._replan_at = -math.inf

    def _replan(self, now: float) -> None:
        frontier, account = self._frontier, self.account
        account.advance(now)
        open_urls = {task.url for task in self._open if task.kind is not Kind.POLL}
        for story in list(frontier.stories.values()):
            if story.url not in open_urls and not frontier.is_live(story, now):
                self._retire(story)

        allocation = allocate(self.rules, account, frontier, self._hosts, now)
        self._timetable = Timetable(self.rules, frontier, allocation)
        self._polls_reserved = sum(
            self._timetable.polls_before(listing, now, account.window_end)
            for listing in frontier.listings.values()
        )
        plan_s = min(self.rules.budget.window_s / _PLANS_PER_WINDOW, _LONGEST_PLAN_S)
        self._replan_at = min(now + plan_s, account.window_end)
        self._drift_left = _DRIFT_TO_REPLAN * len(frontier.stories)

        oldest = now - backoff.UNREAD_LIFETIME_S
        unread = (s for s in frontier.stories.values() if s.changed_at is None)
        stale = [s for s in unread if s.first_seen_at < oldest and s.url not in open_urls]
        for story, priority in zip(stale, frontier.priorities(stale, now, now), strict=True):
            if priority < allocation.least_priority:
                self._retire(replace(story, is_abandoned=True))
        self._hosts.clear()
        for listing in frontier.listings.values():
            if Task(Kind.POLL, listing.url, listing.site) not in self._open:
                self._queue_poll(listing)
        self._queue_stories([s for s in frontier.stories.values() if s.url not in open_urls])

    def _retire(self, story: Story) -> None:
        del self._frontier.stories[story.url]
        self._snapshot_owed.pop(story.url, None)
        self._retired.append(story)

    def _begin_snapshot(self, listing_url: str, now: float) -> None:
        for url in self._frontier.links[listing_url]:
            story = self._frontier.stories.get(url)
            if story and story.changed_at is not None and url not in self._snapshot_owed:
                self._snapshot_owed[url] = now
                if Task(Kind.REVISIT, url, story.site) not in self._open:
                    self._queue_stories([story])

    def _close_poll(self, task: Task, listing: Listing) -> Listing:
        self._open.remove(task)
        self._frontier.listings[listing.url] = listing
        self._queue_poll(listing)
        return listing

    def _close_visit(self, task: Task, story: Story) -> Story:
        self._open.remove(task)
        self._frontier.stories[story.url] = story
        if story.is_abandoned:
            self._retire(story)
        else:
            self._queue_stories([story])
        return story

    def _queue_poll(self, listing: Listing) -> None:
        task = Task(Kind.POLL, listing.url, listing.site)
        self._hosts[host_of(task.url)].add(task, self._timetable.poll_due(listing))

    def _queue_stories(self, stories: Sequence[Story]) -> None:
        if unread := [story for story in stories if story.changed_at is None]:
            ranks = self._frontier.priorities(unread, self._now, self._timetable.allocation.made_at)
            for story, priority in zip(unread, ranks.tolist(), strict=True):
                task = Task(Kind.FETCH, story.url, story.site)
                self._hosts[host_of(story.url)].add(task, story.retry_at, priority)
        read = [story for story in stories if story.changed_at is not None]
        for story, due in zip(read, self._timetable.revisits_due(read, self._now), strict=True):
            if story.url in self._snapshot_owed:
                due = self._timetable.snapshot_due(story, self._snapshot_owed[story.url])
            if due < math.inf:
                self._hosts[host_of(story.url)].add(Task(Kind.REVISIT, story.url, story.site), due)

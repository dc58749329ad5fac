"""Shares what is left of a window between first fetches, polls and revisits.

First fetches come first, including those expected later in the window, except that polling is
always left a share. Polls and revisits then divide the rest at one pace.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from freshcast.mediamodel.attention import priority, quality_from_position
from freshcast.planning.budget import Account
from freshcast.planning.frontier import Frontier
from freshcast.planning.hosts import Hosts
from freshcast.planning.pace import Demand, pace_for
from freshcast.planning.rules import Policy, Rules
from freshcast.planning.urgency import TYPICAL_QUALITY, Floats, poll_urgency, revisit_urgency
from freshcast.records import Story
from freshcast.timeunits import HOUR
from freshcast.urls import host_of

# Polling may use this much of an even pace, however many stories are waiting.
_POLLING_SHARE = 0.25


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    fixed_interval_s: float
    """For listings that are not polled by their rate: the set interval, if the budget allows."""
    longest_interval_s: float
    poll_pace: float
    revisit_pace: float
    least_priority: float
    """Unread stories below this wait, because better ones will use up the budget."""
    fetches_expected: float
    """First fetches still to come in this window."""
    is_slowed: bool
    """A whole window's budget cannot keep up the set interval."""


def is_polled_by_rate(rules: Rules, frontier: Frontier, site: str) -> bool:
    return rules.policy is Policy.FORECAST and frontier.rates[site].is_known


def allocate(
    rules: Rules, account: Account, frontier: Frontier, hosts: Hosts, now: float
) -> Allocation:
    span_s = account.window_end - now
    slices = math.ceil(span_s / HOUR)
    slice_s = span_s / slices
    moments = now + slice_s * (np.arange(slices, dtype=np.float64) + 0.5)
    listings = frontier.listings.values()

    arrivals = np.zeros(slices)
    for rates in frontier.rates.values():
        arrivals += [rates.expected_pages_per_s(m) * slice_s for m in moments]
    expected = float(arrivals.sum())
    unread = _reachable_unread(frontier, hosts, now, account.window_end)

    longest_s = _longest_interval_s(rules, len(listings))
    polling_floor = min(account.left_at_pace, _POLLING_SHARE * account.share_of_window_after(now))
    after_fetches = min(account.left_at_pace, account.left - len(unread)) - expected
    allowance = max(polling_floor, after_fetches)

    by_rate = [one for one in listings if is_polled_by_rate(rules, frontier, one.site)]
    fixed = [one for one in listings if not is_polled_by_rate(rules, frontier, one.site)]
    round_cost = len(fixed)
    if rules.revisits_by_snapshot:
        round_cost += sum(len(frontier.links[one.url]) for one in fixed)
    rounds = allowance * len(fixed) / len(listings) / max(round_cost, 1)
    affordable_s = span_s / rounds if rounds > 0 else math.inf
    fixed_interval_s = min(max(rules.bounded_interval_s, affordable_s), longest_s)
    fixed_spend = round_cost * span_s / fixed_interval_s

    polls = Demand(
        np.array([poll_urgency(frontier.rates[one.site], m) for one in by_rate for m in moments]),
        slice_s,
        least_per_s=1 / longest_s,
        most_per_s=1 / rules.min_interval_s,
    )
    revisits = _revisit_demand(rules, frontier, moments, slice_s, arrivals)
    elastic = allowance - fixed_spend
    poll_spend = max(polls.at(pace_for(elastic, polls, revisits)), polling_floor - fixed_spend)
    poll_pace = pace_for(poll_spend, polls)

    poll_count = polls.at(poll_pace) + len(fixed) * span_s / fixed_interval_s
    fetch_allowance = max(0.0, account.left - poll_count)
    window_need = len(unread) + rules.budget.window_s * (
        round_cost / rules.bounded_interval_s + expected / span_s
    )
    return Allocation(
        fixed_interval_s=fixed_interval_s,
        longest_interval_s=longest_s,
        poll_pace=poll_pace,
        revisit_pace=pace_for(elastic - polls.at(poll_pace), revisits),
        least_priority=_least_priority(rules, frontier, unread, expected, fetch_allowance, now),
        fetches_expected=min(fetch_allowance, expected),
        is_slowed=bool(fixed)
        and fixed_interval_s > 1.1 * rules.bounded_interval_s
        and window_need > rules.budget.limit,
    )


def _reachable_unread(frontier: Frontier, hosts: Hosts, now: float, end: float) -> list[Story]:
    """The unread stories that their hosts could serve by `end`.

    Budget kept for the rest would let one slow host hold up the stories of all others.
    """
    by_host: dict[str, list[Story]] = {}
    for story in frontier.stories.values():
        if story.changed_at is None and story.retry_at < end:
            by_host.setdefault(host_of(story.url), []).append(story)
    return [
        story
        for host, stories in by_host.items()
        for story in heapq.nlargest(hosts[host].turns_before(end, now), stories, frontier.priority)
    ]


def _longest_interval_s(rules: Rules, listing_count: int) -> float:
    """The set bound or, if the budget cannot cover that, the gap that leaves stories half."""
    affordable_s = listing_count * rules.budget.window_s / rules.budget.limit
    return rules.max_interval_s if affordable_s <= rules.max_interval_s else 2 * affordable_s


def _revisit_demand(
    rules: Rules, frontier: Frontier, moments: Floats, slice_s: float, arrivals: Floats
) -> Demand:
    """The revisits wanted by today's stories as they age, and by those still to appear."""
    most_per_s = 1 / rules.min_interval_s
    if not rules.revisits_by_hazard:
        return Demand(np.empty(0), slice_s, most_per_s=most_per_s)
    stake, born_at, changed_at = frontier.edit_prospects(list(frontier.stories.values()))
    when = moments[:, np.newaxis]
    present = revisit_urgency(stake, when - born_at, when - changed_at, rules.tau_s).ravel()

    # A newcomer spends half a slice in the one where it appears, and then whole ones.
    ages_s = slice_s * np.maximum(np.arange(len(moments), dtype=np.float64), 0.25)
    seconds_at_age = slice_s * np.cumsum(arrivals)[::-1]
    seconds_at_age[0] /= 2
    typical_stake = TYPICAL_QUALITY * fmean(r.edits_per_story for r in frontier.rates.values())
    coming = revisit_urgency(np.full_like(ages_s, typical_stake), ages_s, ages_s, rules.tau_s)
    return Demand(
        np.concatenate([present, coming]),
        np.concatenate([np.full_like(present, slice_s), seconds_at_age]),
        most_per_s=most_per_s,
    )


def _least_priority(
    rules: Rules,
    frontier: Frontier,
    unread: Sequence[Story],
    expected: float,
    allowance: float,
    now: float,
) -> float:
    """The priority at which waiting and expected stories, best first, use up `allowance`."""
    if len(unread) + expected <= allowance or not frontier.stories:
        return -math.inf
    # Stories still to come are taken to be placed like those already seen.
    coming = [
        priority(quality_from_position(story.position), now, rules.tau_s)
        for story in frontier.stories.values()
    ]
    priorities = np.array([*map(frontier.priority, unread), *coming])
    weights = np.array([1.0] * len(unread) + [expected / len(coming)] * len(coming))
    order = np.argsort(-priorities, kind="stable")
    last = np.searchsorted(np.cumsum(weights[order]), allowance)
    return float(priorities[order[min(int(last), len(order) - 1)]])

"""Shares what is left of a window between first fetches, polls and revisits.

First fetches come first, including those expected later in the window, except that polling is
always left a share. Polls and revisits then divide the rest at one pace.
"""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from freshcast.arrays import Floats
from freshcast.mediamodel.attention import quality_from_position
from freshcast.planning.budget import Account
from freshcast.planning.frontier import Frontier
from freshcast.planning.hosts import Hosts
from freshcast.planning.pace import Demand, pace_for
from freshcast.planning.rules import Policy, Rules
from freshcast.planning.urgency import TYPICAL_QUALITY, Prospects, poll_urgency
from freshcast.timeunits import HOUR
from freshcast.urls import host_of

# Polling may use this much of an even pace, however many stories are waiting.
_POLLING_SHARE = 0.25
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    made_at: float
    """The moment to which priorities refer."""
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
    revisits = _revisit_demand(rules, frontier, now, slice_s, arrivals)
    elastic = allowance - fixed_spend
    poll_spend = max(polls.at(pace_for(elastic, polls, revisits)), polling_floor - fixed_spend)
    poll_pace = pace_for(poll_spend, polls)

    poll_count = polls.at(poll_pace) + len(fixed) * span_s / fixed_interval_s
    fetch_allowance = max(0.0, account.left - poll_count)
    window_need = len(unread) + rules.budget.window_s * (
        round_cost / rules.bounded_interval_s + expected / span_s
    )
    return Allocation(
        made_at=now,
        fixed_interval_s=fixed_interval_s,
        longest_interval_s=longest_s,
        poll_pace=poll_pace,
        revisit_pace=pace_for(elastic - polls.at(poll_pace), revisits),
        least_priority=_least_priority(frontier, unread, expected, fetch_allowance),
        fetches_expected=min(fetch_allowance, expected),
        is_slowed=bool(fixed)
        and fixed_interval_s > 1.1 * rules.bounded_interval_s
        and window_need > rules.budget.limit,
    )


def _reachable_unread(frontier: Frontier, hosts: Hosts, now: float, end: float) -> list[float]:
    """The priorities of the unread stories that their hosts could serve by `end`.

    Budget kept for the rest would let one slow host hold up the stories of all others.
    """
    unread = [s for s in frontier.stories.values() if s.changed_at is None and s.retry_at < end]
    by_host: dict[str, list[float]] = {}
    for story, priority in zip(unread, frontier.priorities(unread, now, now).tolist(), strict=True):
        by_host.setdefault(host_of(story.url), []).append(priority)
    return [
        priority
        for host, priorities in by_host.items()
        for priority in sorted(priorities, reverse=True)[: hosts[host].turns_before(end, now)]
    ]


def _longest_interval_s(rules: Rules, listing_count: int) -> float:
    """The set bound or, if the budget cannot cover that, the gap that leaves stories half."""
    affordable_s = listing_count * rules.budget.window_s / rules.budget.limit
    return rules.max_interval_s if affordable_s <= rules.max_interval_s else 2 * affordable_s


def _revisit_demand(
    rules: Rules, frontier: Frontier, now: float, slice_s: float, arrivals: Floats
) -> Demand:
    """The revisits wanted by today's stories as they age, and by those still to appear."""
    most_per_s = 1 / rules.min_interval_s
    if not rules.revisits_by_hazard:
        return Demand(np.empty(0), slice_s, most_per_s=most_per_s)
    slices = np.arange(len(arrivals), dtype=np.float64)
    moments = now + slice_s * (slices[:, np.newaxis] + 0.5)
    present = frontier.edit_prospects(list(frontier.stories.values()), now).urgency(moments).ravel()

    sites = frontier.rates.values()
    newcomer = Prospects(
        stake=np.array(TYPICAL_QUALITY * fmean(site.edits_per_story for site in sites)),
        born_at=np.zeros(1),
        changed_at=np.zeros(1),
        tau_s=np.array(fmean(site.tau_s for site in sites)),
        edit_scale_s=rules.time_scale_s,
    )
    # A newcomer spends half a slice in the one where it appears, and then whole ones.
    seconds_at_age = slice_s * np.cumsum(arrivals)[::-1]
    seconds_at_age[0] /= 2
    return Demand(
        np.concatenate([present, newcomer.urgency(slice_s * np.maximum(slices, 0.25))]),
        np.concatenate([np.full_like(present, slice_s), seconds_at_age]),
        most_per_s=most_per_s,
    )


def _least_priority(
    frontier: Frontier, unread: list[float], expected: float, allowance: float
) -> float:
    """The priority at which waiting and expected stories, best first, use up `allowance`."""
    if len(unread) + expected <= allowance or not frontier.stories:
        return -math.inf
    # Stories still to come are taken to be placed like those already seen.
    coming = np.log([quality_from_position(story.position) for story in frontier.stories.values()])
    priorities = np.concatenate([unread, coming])
    weights = np.array([1.0] * len(unread) + [expected / len(coming)] * len(coming))
    order = np.argsort(-priorities, kind="stable")
    last = np.searchsorted(np.cumsum(weights[order]), allowance)
    return float(priorities[order[min(int(last), len(order) - 1)]]) - _ROUNDING

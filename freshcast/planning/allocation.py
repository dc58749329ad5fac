"""Finds the price at which polls, first fetches and revisits use up what is left of a window."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from freshcast.planning.budget import Account
from freshcast.planning.demand import Fetches, least_priority, lowest_price
from freshcast.planning.hosts import Hosts
from freshcast.planning.outlook import Outlook
from freshcast.planning.rules import Rules
from freshcast.planning.tasks import Kind

# Polling may use this much of an even pace, however many stories are waiting.
_POLLING_SHARE = 0.2
# A story is worth having on record even when its readers have gone: as much as a typical new one.
# Below that price, the priority that a story needs falls away steeply.
_STEEPNESS = 100
_PRIOR_SHARE = 0.05
_CORRECTION_BOUNDS = (0.25, 4.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    fixed_interval_s: float
    """For listings that are not polled by their rate: the set interval, if the budget allows."""
    longest_interval_s: float
    poll_price: float
    revisit_price: float
    least_priority: float
    """Unread stories below this wait, because better uses will take the budget."""
    polls_expected: float
    """Polls still to come in this window."""
    polls_guaranteed: float
    """Those of them that no story may take the place of."""
    fetches_expected: float
    is_slowed: bool
    """A whole window's budget cannot keep up the set interval."""


class _Correction:
    """The ratio of requests made to requests foreseen, lately.

    The outlook is a smooth sketch: it knows nothing of minute profiles, edits or slow hosts.
    """

    def __init__(self, prior: float) -> None:
        self._prior = prior
        self._made = self._foreseen = 0.0
        self.foreseen_per_s = 0.0

    @property
    def ratio(self) -> float:
        ratio = (self._made + self._prior) / (self._foreseen + self._prior)
        return min(max(ratio, _CORRECTION_BOUNDS[0]), _CORRECTION_BOUNDS[1])

    def count(self) -> None:
        self._made += 1

    def advance(self, elapsed_s: float, memory_s: float) -> None:
        kept = math.exp(-elapsed_s / memory_s)
        self._made *= kept
        self._foreseen = kept * (self._foreseen + self.foreseen_per_s * elapsed_s)


class Allocator:
    def __init__(
        self, rules: Rules, account: Account, outlook: Outlook, hosts: Hosts, listing_count: int
    ) -> None:
        self._rules, self._account, self._outlook, self._hosts = rules, account, outlook, hosts
        self._listing_count = listing_count
        self._longest_s = _longest_interval_s(rules, listing_count)
        self._memory_s = max(rules.budget.window_s, rules.slice_s)
        prior = _PRIOR_SHARE * rules.budget.limit * self._memory_s / rules.budget.window_s
        self._corrections = {kind: _Correction(prior) for kind in (Kind.POLL, Kind.REVISIT)}
        self._allocated_at = math.inf

    def count(self, kind: Kind) -> None:
        """Note a poll or a revisit that was made at the price."""
        self._corrections[kind].count()

    def allocate(self, now: float) -> Allocation:
        rules, account, outlook = self._rules, self._account, self._outlook
        elapsed_s = min(max(0.0, now - self._allocated_at), rules.longest_plan_s)
        for correction in self._corrections.values():
            correction.advance(elapsed_s, self._memory_s)
        self._allocated_at = now

        # A window much shorter than the gaps between looks is priced together with the next ones.
        end: float = account.window_end
        if rules.budget.window_s < rules.slice_s:
            end = max(end, now + rules.slice_s / 4)
        span_s = end - now
        later = rules.budget.per_s * (end - account.window_end)
        left, left_at_pace = account.left + later, account.left_at_pace + later
        waiting = self._hosts.reachable_priorities(now, end)
        unread, coming = Fetches(waiting, np.ones_like(waiting)), outlook.coming(now, end)
        polling_floor = min(left_at_pace, _POLLING_SHARE * rules.budget.per_s * span_s)

        after_fetches = min(left_at_pace, left - unread.total) - coming.total
        fixed_interval_s = self._fixed_interval_s(max(polling_floor, after_fetches), span_s)
        fixed_spend = outlook.round_cost * span_s / fixed_interval_s

        polls = outlook.polls(now, end, self._longest_s)
        revisits = outlook.revisits(now, end)
        poll_ratio, revisit_ratio = (one.ratio for one in self._corrections.values())

        def polls_at(poll_price: float) -> float:
            return poll_ratio * polls.at(poll_price)

        def revisits_at(price: float) -> float:
            return revisit_ratio * revisits.at(price)

        def poll_price_at(price: float) -> float:
            # Finding a story sooner helps only if it is then fetched.
            share = coming.share_of_attention_above(self._priority_needed(price))
            return price / max(share, 0.01)

        def solve(polled_at: Callable[[float], float]) -> float:
            def excess(price: float) -> float:
                needed = self._priority_needed(price)
                room = min(left_at_pace, left - unread.above(needed)) - coming.above(needed)
                return fixed_spend + polled_at(price) + revisits_at(price) - room

            return lowest_price(0, excess)

        price = solve(lambda price: polls_at(poll_price_at(price)))
        poll_price = poll_price_at(price)
        if max(after_fetches, fixed_spend + polls_at(poll_price)) < polling_floor:
            poll_price = lowest_price(polling_floor - fixed_spend, polls_at)
            price = solve(lambda _: polls_at(poll_price))

        soon = now + min(rules.longest_plan_s, span_s)
        self._corrections[Kind.POLL].foreseen_per_s = outlook.polls(now, soon, self._longest_s).at(
            poll_price
        ) / (soon - now)
        self._corrections[Kind.REVISIT].foreseen_per_s = outlook.revisits(now, soon).at(price) / (
            soon - now
        )
        poll_count = polls_at(poll_price) + outlook.listings_fixed * span_s / fixed_interval_s
        fetch_allowance = max(0.0, left - poll_count - revisits_at(price))
        in_window = (account.window_end - now) / span_s
        window_need = unread.total + rules.budget.window_s * (
            outlook.round_cost / rules.bounded_interval_s + coming.total / span_s
        )
        return Allocation(
            fixed_interval_s=fixed_interval_s,
            longest_interval_s=self._longest_s,
            poll_price=poll_price,
            revisit_price=price,
            least_priority=least_priority(fetch_allowance + 1e-6, unread, coming),
            polls_expected=poll_count * in_window,
            polls_guaranteed=min(poll_count, polling_floor) * in_window,
            fetches_expected=min(fetch_allowance, coming.total) * in_window,
            is_slowed=outlook.listings_fixed > 0
            and fixed_interval_s > 1.1 * rules.bounded_interval_s
            and window_need > rules.budget.limit,
        )

    def _priority_needed(self, price: float) -> float:
        of_record = math.log(self._rules.time_scale_s)
        return min(math.log(price), of_record + _STEEPNESS * (math.log(price) - of_record))

    def _fixed_interval_s(self, allowance: float, span_s: float) -> float:
        """Listings at a fixed interval have their share of `allowance` by their number."""
        share = self._outlook.listings_fixed / self._listing_count
        rounds = allowance * share / max(self._outlook.round_cost, 1)
        affordable_s = span_s / rounds if rounds > 0 else math.inf
        return min(max(self._rules.bounded_interval_s, affordable_s), self._longest_s)


def _longest_interval_s(rules: Rules, listing_count: int) -> float:
    """The set bound or, if the budget cannot cover that, the gap that leaves stories half."""
    affordable_s = listing_count / rules.budget.per_s
    return rules.max_interval_s if affordable_s <= rules.max_interval_s else 2 * affordable_s

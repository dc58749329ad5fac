"""How long a feed can be left before stories pass through it unseen."""

from collections.abc import Sequence
from dataclasses import replace

from freshcast.planning.rates import SiteRates
from freshcast.records import Entry, Listing

_SAFE_SHARE = 0.4
# A quiet spell does not prove that the next rush will be slower than the last.
_SLOWEST_EASING = 1.25
_FEWEST_ENTRIES = 2
_OVERFLOW_GUESS = 3


def measured(listing: Listing, entries: Sequence[Entry], arrivals: int, now: float) -> Listing:
    """The feed with its size and pace, by its entries' dates and by how many of them are new."""
    if len(entries) < _FEWEST_ENTRIES:
        return replace(listing, capacity=None, turnover_s=None)
    estimates = [_SLOWEST_EASING * listing.turnover_s] if listing.turnover_s else []
    dates = sorted({entry.published_at for entry in entries if entry.published_at})
    # A feed that stamps all of its entries as it is built says nothing by its dates.
    if 2 * len(dates) > len(entries) and dates[0] < now:
        estimates.append(now - dates[0])
    if listing.polled_at is not None and 2 * arrivals >= len(entries):
        # If all are new, any number of others may have come and gone.
        passed = arrivals * (_OVERFLOW_GUESS if arrivals >= len(entries) else 1)
        estimates.append(max(0.0, now - listing.polled_at) * len(entries) / passed)
    return replace(listing, capacity=len(entries), turnover_s=min(estimates, default=None))


def safe_gap_s(listing: Listing, rates: SiteRates, planned_s: float) -> float:
    """`planned_s`, or less if the feed's last pace or its forecast would overflow it."""
    gap_s = min(planned_s, _SAFE_SHARE * (listing.turnover_s or planned_s / _SAFE_SHARE))
    if listing.capacity and listing.polled_at is not None and rates.is_known:
        moments = (listing.polled_at + share * gap_s for share in (0, 0.5, 1))
        busiest_per_s = max(map(rates.polling_rate_per_s, moments))
        return min(gap_s, _SAFE_SHARE * listing.capacity / busiest_per_s)
    return gap_s

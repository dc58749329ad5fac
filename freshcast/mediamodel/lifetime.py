"""Estimates τ, the mean lifetime of attractiveness, from the ages of links (section 6.1)."""

import math

import numpy as np
from numpy.typing import NDArray

from freshcast.arrays import Floats

BINS = 10
"""Links older than this many bins are ignored: real tails are heavier than exponential."""

_SEARCHED_BINS = (1e-4, 1e4)


def tau_by_histogram(ages_s: Floats, bin_s: float) -> float | None:
    """The paper's estimator, repaired; None if it gives no positive τ.

    As printed it has the wrong sign, divides by zero for equal bins, and counts skipped pairs.
    """
    counts = np.bincount((ages_s[ages_s < BINS * bin_s] // bin_s).astype(np.int64), minlength=BINS)
    earlier, later = np.triu_indices(BINS, 1)
    is_usable = (counts[earlier] > 0) & (counts[later] > 0) & (counts[earlier] != counts[later])
    if not is_usable.any():
        return None
    earlier, later = earlier[is_usable], later[is_usable]
    tau_s = float(np.mean((later - earlier) * bin_s / np.log(counts[earlier] / counts[later])))
    return tau_s if tau_s > 0 else None


def tau_by_likelihood(
    born: Floats, linked_at: Floats, ages_s: Floats, is_internal: NDArray[np.bool_], bin_s: float
) -> float | None:
    """The censored maximum-likelihood τ for links into pages `born` (sorted); None without decay.

    Each link is a choice, by e^(−a/τ), among the pages that existed then and were under the
    cut-off. So ages that the data could not have shown, as on a young crawl, do not shorten τ.
    `is_internal` marks links whose source is one of those pages, and so no candidate.
    """
    # Imported here because a crawl loads this package, and has no other use for SciPy.
    from scipy.optimize import minimize_scalar

    is_young = ages_s < BINS * bin_s
    if not is_young.any() or not (mean_age_s := float(ages_s[is_young].mean())):
        return None
    born, times = born - born[0], linked_at[is_young] - born[0]
    expired = np.searchsorted(born, times - BINS * bin_s, side="left")
    older = np.searchsorted(born, times, side="left")
    twins = np.searchsorted(born, times, side="right") - older - is_internal[is_young]

    def cost(log_tau: float) -> float:
        rate = math.exp(-log_tau)
        sums = np.logaddexp.accumulate(np.concatenate([[-1e300], rate * born]))
        with np.errstate(divide="ignore"):  # no candidate of one kind or the other
            in_reach = sums[older] + np.log(-np.expm1(sums[expired] - sums[older]))
            totals = np.logaddexp(in_reach - rate * times, np.log(twins))
        return rate * mean_age_s + float(totals.mean())

    low, high = (math.log(bins * bin_s) for bins in _SEARCHED_BINS)
    best = minimize_scalar(cost, bounds=(low, high), method="bounded", options={"xatol": 1e-4})
    is_inside = best.fun < min(cost(low), cost(high)) - 1e-7
    return math.exp(best.x) if is_inside else None

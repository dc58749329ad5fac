"""Prediction intervals."""

import numpy as np
from scipy import stats

from freshcast.arrays import Floats

_SPREADS_SEARCHED = 6


def normal_interval(expected: Floats, variance: Floats, coverage: float) -> tuple[Floats, Floats]:
    """Box and Jenkins' symmetric interval, cut off at zero."""
    margin = stats.norm.ppf(0.5 + coverage / 2) * np.sqrt(variance)
    return np.maximum(0.0, expected - margin), expected + margin


def count_interval(expected: Floats, variance: Floats, coverage: float) -> tuple[Floats, Floats]:
    """The shortest run of whole numbers that holds `coverage` of each count's probability.

    A count is negative binomial if it varies more than Poisson, and binomial if it varies less.
    """
    bounds = np.zeros((2, len(expected)))
    for place, (mean, var) in enumerate(zip(expected.tolist(), variance.tolist(), strict=True)):
        if mean < 1e-9:
            continue
        reach = _SPREADS_SEARCHED * np.sqrt(var / (1 - coverage)) + 1
        values = np.arange(max(0, int(mean - reach)), int(mean + reach) + 1)
        if var > 1.001 * mean:
            chances = stats.nbinom.pmf(values, mean**2 / (var - mean), mean / var)
        else:
            trials = np.ceil(mean / max(1 - var / mean, 1e-3))
            chances = stats.binom.pmf(values, trials, mean / trials)
        likeliest = np.argsort(-chances, kind="stable")
        chosen = values[likeliest[: np.searchsorted(np.cumsum(chances[likeliest]), coverage) + 1]]
        bounds[:, place] = chosen.min(), chosen.max()
    return bounds[0], bounds[1]

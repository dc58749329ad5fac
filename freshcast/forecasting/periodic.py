"""Trigonometric polynomials, with their degree chosen by AIC and their terms by F-test (5.2)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from freshcast.arrays import Floats, Integers

_SIGNIFICANCE = 0.05
_WHITENING_LAGS = 6


@dataclass(frozen=True, slots=True)
class TrigPolynomial:
    """a₀ + Σ aₖ·sin(2πkt/T) + bₖ·cos(2πkt/T), with t in hours from Monday 00:00 local."""

    period: int
    coefficients: tuple[float, ...]
    """In the order a₀, a₁, b₁, a₂, b₂…; zero for a term that was dropped."""

    @property
    def degree(self) -> int:
        return len(self.coefficients) // 2

    @property
    def terms(self) -> dict[str, float]:
        """The terms that were kept, by the paper's names: a0, a1, b1…"""
        names = ["a0", *(f"{letter}{k}" for k in range(1, self.degree + 1) for letter in "ab")]
        return {name: value for name, value in zip(names, self.coefficients, strict=True) if value}

    def __call__(self, hours: Integers) -> Floats:
        values: Floats = _waves(hours, self.period, self.degree) @ np.array(self.coefficients)
        return values


def fit_trig_polynomial(
    hours: Integers, values: Floats, *, period: int, max_degree: int
) -> TrigPolynomial:
    """Fit consecutive hours' values, in which NaN is missing."""
    waves = _waves(hours, period, max_degree)
    is_seen = ~np.isnan(values)
    waves_white, values_white = _whitened(waves, values)
    count = len(values_white)

    def squared_error(kept: list[int]) -> float:
        columns = waves_white[:, kept]
        residuals = values_white - columns @ np.linalg.lstsq(columns, values_white)[0]
        # The floor stops rounding error from choosing among perfect fits.
        return max(float(residuals @ residuals), 1e-12 * count)

    degrees = [list(range(2 * degree + 1)) for degree in range(max_degree + 1)]
    kept = min(degrees, key=lambda terms: count * math.log(squared_error(terms)) + 2 * len(terms))
    while len(kept) > 1:
        weakest = min(([t for t in kept if t != term] for term in kept[1:]), key=squared_error)
        freedom = count - len(kept)
        f_statistic = (squared_error(weakest) / squared_error(kept) - 1) * freedom
        if stats.f.sf(f_statistic, 1, freedom) < _SIGNIFICANCE:
            break
        kept = weakest

    coefficients = np.zeros(2 * ((kept[-1] + 1) // 2) + 1)
    coefficients[kept] = np.linalg.lstsq(waves[is_seen][:, kept], values[is_seen])[0]
    return TrigPolynomial(period, tuple(coefficients.tolist()))


def _whitened(waves: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Both sides with the noise's autocorrelation filtered out (Cochrane–Orcutt).

    AIC and the F-test assume independent errors; without this they keep terms that are noise.
    """
    is_seen = ~np.isnan(values)
    residuals = values - waves @ np.linalg.lstsq(waves[is_seen], values[is_seen])[0]
    runs = sliding_window_view(residuals, _WHITENING_LAGS + 1)
    is_whole = ~np.isnan(runs).any(axis=1)
    if is_whole.sum() < is_seen.sum() / 2 or np.nanstd(residuals) < 1e-9:
        return waves[is_seen], values[is_seen]
    weights = np.append(-np.linalg.lstsq(runs[is_whole, :-1], runs[is_whole, -1])[0], 1)
    both = sliding_window_view(np.column_stack([waves, values]), len(weights), axis=0)
    filtered = both[is_whole] @ weights
    return filtered[:, :-1], filtered[:, -1]


def _waves(hours: Integers, period: int, degree: int) -> Floats:
    angle = 2 * np.pi * (hours % period) / period
    waves = [wave(k * angle) for k in range(1, degree + 1) for wave in (np.sin, np.cos)]
    return np.column_stack([np.ones(len(hours)), *waves])

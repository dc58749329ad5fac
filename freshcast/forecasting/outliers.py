"""Finds outliers by median absolute deviation, and interpolates over them (section 5.1)."""

import numpy as np

from freshcast.arrays import Floats, Integers
from freshcast.forecasting.localtime import HOURS_A_DAY, HOURS_A_WEEK
from freshcast.forecasting.series import HourlySeries

_DEVIATIONS = 6
_MAD_TO_SIGMA = 1.4826
_LEAST_SAMPLES = 3


def remove_outliers(series: HourlySeries) -> tuple[Floats, Integers]:
    """The counts with outliers replaced, and the places of those outliers.

    Deviation is measured from the usual count for the hour, or a scheduled peak would be an
    outlier. It has a floor of Poisson noise, because on a quiet site the median deviation is zero.
    """
    counts, is_seen = series.counts, series.is_observed
    if not is_seen.any():
        return counts, np.empty(0, dtype=np.int64)
    usual = np.full(len(series), np.nan)
    for period in (HOURS_A_WEEK, HOURS_A_DAY, 1):
        slots = series.slots % period
        for slot in np.unique(slots[np.isnan(usual)]):
            if len(samples := counts[is_seen & (slots == slot)]) >= _LEAST_SAMPLES:
                usual[np.isnan(usual) & (slots == slot)] = np.median(samples)
    residuals = counts - usual
    if np.isnan(residuals).all():
        return counts, np.empty(0, dtype=np.int64)

    spread = np.maximum(_MAD_TO_SIGMA * np.nanmedian(np.abs(residuals)), np.sqrt(usual + 1))
    is_outlier = np.abs(residuals) > _DEVIATIONS * spread
    outliers, sound = np.flatnonzero(is_outlier), np.flatnonzero(is_seen & ~is_outlier)
    cleaned = counts.copy()
    cleaned[outliers] = np.maximum(
        0, usual[outliers] + np.interp(outliers, sound, residuals[sound])
    )
    return cleaned, outliers

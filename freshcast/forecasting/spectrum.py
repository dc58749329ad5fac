"""Autocorrelation and the periodogram, which show a series' periods (section 3)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.signal import correlate

from freshcast.arrays import Floats
from freshcast.forecasting.localtime import HOURS_A_DAY, HOURS_A_WEEK
from freshcast.forecasting.series import HourlySeries

_SIGNIFICANCE = 0.05
_NEIGHBOURS = 20


@dataclass(frozen=True, slots=True, eq=False)
class Autocorrelation:
    values: Floats
    """By lag in hours, from 0."""
    band: float
    """Independent counts stay within ± this at the confidence asked for."""


@dataclass(frozen=True, slots=True, eq=False)
class Periodogram:
    periods: Floats
    """In hours, longest first."""
    power: Floats
    found: tuple[float, ...]
    """The periods that stand out from the noise around them, strongest first."""


def autocorrelation(
    series: HourlySeries, *, lags: int = HOURS_A_WEEK, confidence: float = 0.95
) -> Autocorrelation:
    """The paper's rₕ, over the pairs of hours that were both observed."""
    if lags < 0 or not 0 < confidence < 1:
        raise ValueError("lags cannot be negative, and confidence must be between 0 and 1")
    centred, observed = _centred(series), int(series.is_observed.sum())
    values = np.zeros(lags + 1)
    values[0] = 1.0
    if centred.any():
        products = correlate(centred, centred)[len(centred) - 1 :][: lags + 1]
        values[: len(products)] = products / products[0]
    return Autocorrelation(values, stats.norm.ppf(0.5 + confidence / 2) / math.sqrt(observed or 1))


def periodogram(series: HourlySeries) -> Periodogram:
    """|fₖ|²/N, over the latest whole weeks (or days), so that those periods fall on a frequency."""
    unit = HOURS_A_WEEK if len(series) >= 2 * HOURS_A_WEEK else HOURS_A_DAY
    centred = _centred(series)[len(series) % unit :]
    if not centred.any():
        return Periodogram(np.empty(0), np.empty(0), ())
    power = np.abs(np.fft.rfft(centred)[1:]) ** 2 / len(centred)
    periods = len(centred) / np.arange(1, len(power) + 1)

    found = []
    for place in np.argsort(-power):
        around = np.delete(power, place)[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]
        # Noise power is exponential, with a median of ln 2 times its mean.
        noise = max(float(np.median(around)) / math.log(2), 1e-9 * power.max())
        # The day and the week are asked about by name. Any other period is the best of many
        # tries, and must clear a bar that allows for those and for the noise level's own error.
        is_named = periods[place] in (HOURS_A_DAY, HOURS_A_WEEK)
        bar = -math.log(_SIGNIFICANCE) if is_named else 1.5 * math.log(len(power) / _SIGNIFICANCE)
        if power[place] > bar * noise:
            found.append(float(periods[place]))
    return Periodogram(periods, power, tuple(found))


def _centred(series: HourlySeries) -> Floats:
    if not series.is_observed.any():
        return np.zeros(len(series))
    centred = np.nan_to_num(series.counts - np.nanmean(series.counts))
    return np.where(np.abs(centred) > 1e-9, centred, 0.0)

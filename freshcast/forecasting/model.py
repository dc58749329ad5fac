"""Fits a site's hourly counts: STL, trigonometric terms and ARMA, or less where data is short.

After Calzarossa and Tessera, "Modeling and predicting temporal patterns of web content changes".
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from statsmodels.tsa.seasonal import STL

from freshcast.forecasting import arma
from freshcast.forecasting.forecast import HOURS_A_DAY, HOURS_A_WEEK, Forecast
from freshcast.forecasting.periodic import Floats, fit_trig_polynomial
from freshcast.records import Tally
from freshcast.timeunits import HOUR

# A few minutes of an hour, scaled up, would be mostly noise.
_LEAST_OBSERVED_S = HOUR / 2
_HOURS_FOR_PROFILE = HOURS_A_DAY
_HOURS_FOR_STL = 3 * HOURS_A_DAY
_HOURS_FOR_WEEKLY_TREND = 2 * HOURS_A_WEEK - HOURS_A_DAY
_CORRECTED_HOURS = 48
_WEEK = np.arange(HOURS_A_WEEK, dtype=np.float64)


def fit_forecast(counts: Mapping[int, Tally]) -> Forecast | None:
    """Fit counts keyed by the start of their hour; None with less than a day observed.

    An hour that is absent, or was barely watched, is missing rather than zero.

    Raises:
        ValueError: a count is negative or not finite.
    """
    watched = {
        hour // HOUR: tally
        for hour, tally in counts.items()
        if tally.observed_s >= _LEAST_OBSERVED_S
    }
    if len(watched) < _HOURS_FOR_PROFILE:
        return None
    first, last = min(watched), max(watched)
    hours = np.arange(first, last + 1, dtype=np.float64)
    rates = np.full_like(hours, np.nan)
    for hour, tally in watched.items():
        rate = (tally.new_pages + tally.updates) * HOUR / tally.observed_s
        if not 0 <= rate < np.inf:
            raise ValueError(f"an hourly count is {rate}")
        rates[hour - first] = rate

    total = sum(watched.values(), Tally())
    return replace(
        _fit_rates(hours, rates),
        origin=(last + 1) * HOUR,
        new_share=(total.new_pages + 1) / (total.new_pages + total.updates + 1),
    )


def _fit_rates(hours: Floats, rates: Floats) -> Forecast:
    seen = ~np.isnan(rates)
    profile = _daily_profile(hours[seen], rates[seen])
    # A curve through only part of the day or week would swing freely in the rest.
    if seen.sum() < _HOURS_FOR_STL or not _covers(hours[seen], HOURS_A_DAY):
        return Forecast(method="daily profile", weekly=tuple(np.tile(profile, 7).tolist()))
    has_weeks = seen.sum() >= _HOURS_FOR_WEEKLY_TREND and _covers(hours[seen] // HOURS_A_DAY, 7)

    # STL cannot skip hours, so gaps borrow the daily profile; the fits below leave them out.
    parts = STL(np.where(seen, rates, profile[_slots(hours, HOURS_A_DAY)]), HOURS_A_DAY).fit()
    trend = fit_trig_polynomial(
        hours[seen], parts.trend[seen], period=HOURS_A_WEEK, max_degree=3 if has_weeks else 0
    )
    season = fit_trig_polynomial(
        hours[seen], parts.seasonal[seen], period=HOURS_A_DAY, max_degree=6
    )
    weekly = trend(_WEEK) + season(_WEEK)
    method = f"STL + trigonometric terms (weekly {trend.degree}, daily {season.degree})"
    irregular = rates - weekly[_slots(hours, HOURS_A_WEEK)]
    corrections = arma.forecast_irregular(irregular, _CORRECTED_HOURS)
    if corrections is None:
        return Forecast(method=method, weekly=tuple(weekly.tolist()))
    return Forecast(
        method=f"{method} + ARMA{arma.ORDER}",
        weekly=tuple(weekly.tolist()),
        corrections=tuple(corrections.tolist()),
    )


def _daily_profile(hours: Floats, rates: Floats) -> Floats:
    """The mean for each hour of the day, smoothed with its neighbours and the overall mean."""

    def smoothed(by_hour: Floats) -> Floats:
        return by_hour + 0.5 * (np.roll(by_hour, 1) + np.roll(by_hour, -1))

    slots = _slots(hours, HOURS_A_DAY)
    sums, samples = (
        smoothed(np.bincount(slots, weights, HOURS_A_DAY).astype(np.float64))
        for weights in (rates, np.ones_like(rates))
    )
    prior_samples = 0.5
    return (sums + prior_samples * float(rates.mean())) / (samples + prior_samples)


def _slots(times: Floats, period: int) -> np.typing.NDArray[np.int64]:
    return times.astype(np.int64) % period


def _covers(times: Floats, period: int) -> bool:
    return len(np.unique(_slots(times, period))) == period

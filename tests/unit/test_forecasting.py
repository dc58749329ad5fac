import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from freshcast.forecasting.counts import spread_over_hours
from freshcast.forecasting.model import fit_forecast
from freshcast.forecasting.periodic import fit_trig_polynomial
from freshcast.records import Tally

HOUR, WEEK = 3600, 168
FIRST = 480_000


def true_rate(hour):
    return 12 + 6 * math.sin(2 * math.pi * hour / 24) + 3 * math.cos(2 * math.pi * hour / WEEK)


def counts_of(values):
    """NaN leaves the hour out."""
    return {
        (FIRST + n) * HOUR: Tally(new_pages=float(value), observed_s=HOUR)
        for n, value in enumerate(values)
        if not math.isnan(value)
    }


def sample(hours):
    rates = [true_rate(FIRST + n) for n in range(hours)]
    return np.random.default_rng(1).poisson(rates).astype(float)


def error_a_week_on(forecast, hours):
    future = range(FIRST + hours + WEEK, FIRST + hours + 2 * WEEK)
    return np.mean([abs(forecast.changes_in_hour(h * HOUR) - true_rate(h)) for h in future])


def test_the_daily_and_weekly_curves_are_recovered():
    forecast = fit_forecast(counts_of(sample(8 * WEEK)))
    assert forecast.method.startswith("STL + trigonometric terms")
    assert error_a_week_on(forecast, 8 * WEEK) < 0.6


def test_unwatched_hours_are_missing_rather_than_zero():
    values = sample(8 * WEEK)
    values[200:500] = values[700:1200:5] = math.nan
    counts = counts_of(values)
    for n in range(600, 700):  # half watched, so half seen
        counts[(FIRST + n) * HOUR] = Tally(new_pages=values[n] / 2, observed_s=HOUR / 2)
    assert error_a_week_on(fit_forecast(counts), 8 * WEEK) < 0.7


def test_arma_carries_a_busy_spell_into_the_next_hours_and_then_lets_go():
    generator, level, levels = np.random.default_rng(2), 0.0, []
    for _ in range(4 * WEEK):
        level = 0.8 * level + generator.normal()
        levels.append(level)
    levels[-3:] = [4, 5, 6]
    forecast = fit_forecast(
        counts_of([10 + true_rate(FIRST + n) + x for n, x in enumerate(levels)])
    )
    next_hour = FIRST + 4 * WEEK
    excess = [
        forecast.changes_in_hour(h * HOUR) - 10 - true_rate(h) for h in (next_hour, next_hour + 40)
    ]
    assert excess == pytest.approx([0.8 * 6, 0], abs=1)


@pytest.mark.parametrize(
    ("hours", "method"), [(30, "daily profile"), (4 * 24, "STL + trigonometric terms (weekly 0")]
)
def test_short_histories_get_simpler_models(hours, method):
    forecast = fit_forecast(counts_of(sample(hours)))
    assert forecast.method.startswith(method)
    assert error_a_week_on(forecast, hours) < 3.2, "a flat mean errs by 4.1"


def test_under_a_day_is_left_to_the_running_mean():
    assert fit_forecast(counts_of(sample(23))) is None


@pytest.mark.parametrize(
    "values",
    [
        [0] * 400,
        [5] * 400,
        [0] * 399 + [1],
        [3 if hour % 24 < 8 else math.nan for hour in range(400)],
    ],
    ids=["zero", "constant", "one event", "office hours"],
)
def test_degenerate_series_give_their_own_level(values):
    forecast = fit_forecast(counts_of(values))
    rates = [forecast.changes_in_hour((FIRST + 400 + n) * HOUR) for n in range(WEEK)]
    assert min(rates) >= 0
    assert np.mean(rates) == pytest.approx(np.nanmean(values), abs=0.05)


def test_the_polynomial_has_the_papers_form_and_aic_finds_its_degree():
    times = np.arange(500.0)
    angle = 2 * np.pi * times / 24
    values = 7 + 2.87 * np.sin(angle) - 2.39 * np.cos(angle) - 0.82 * np.cos(2 * angle)
    fitted = fit_trig_polynomial(times, values, period=24, max_degree=6)
    assert fitted.coefficients == pytest.approx([7, 2.87, -2.39, 0, -0.82], abs=1e-9)


@given(st.floats(0, 1e9), st.floats(0, 1e5), st.integers(0, 100))
def test_spreading_keeps_the_totals_and_fits_within_each_hour(since, span_s, pages):
    until = since + span_s
    parts = spread_over_hours(Tally(new_pages=pages, observed_s=until - since), since, until)
    assert sum(parts.values(), Tally()).new_pages == pytest.approx(pages)
    for hour, part in parts.items():
        assert since - HOUR <= hour <= until
        assert part.observed_s <= HOUR + 1e-6

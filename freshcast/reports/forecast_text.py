"""What `freshcast forecast` prints."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from datetime import UTC, datetime
from statistics import fmean

from freshcast.arrays import Floats
from freshcast.evaluation.backtests import Run, Window
from freshcast.forecasting import periodogram
from freshcast.forecasting.backtesting import Backtest
from freshcast.reports.console import number, say, table
from freshcast.timeunits import format_duration

_PERIODS_SHOWN = 6


def show(runs: Sequence[Run], window: Window, model: str) -> None:
    cut = f"{datetime.fromtimestamp(window.cut, UTC):%Y-%m-%d %H:%M} UTC"
    say(
        f"Model {model}, fitted on the {format_duration(window.cut - window.start)} before {cut}, "
        f"and backtested on the {format_duration(window.end - window.cut)} after."
    )
    for run in runs:
        say()
        _show_fit(run)
    say()
    _show_errors([run.backtest for run in runs], model)


def _show_fit(run: Run) -> None:
    results, series = run.results, run.results.series
    say(f"{run.name}: {results.method}", bold=True)
    observed = f"{series.is_observed.sum()} of {len(series)} hours observed"
    say(f"  data: {observed}, in {series.timezone}; outliers interpolated: {len(results.outliers)}")
    periods = [f"{period:.4g} h" for period in periodogram(series).found[:_PERIODS_SHOWN]]
    say(f"  periods: {', '.join(periods) or 'none stands out'}")
    for component, values in results.parameters.items():
        terms = ", ".join(f"{name} {value:.3f}" for name, value in values.items())
        say(f"  {component}: {terms or 'no significant term'}")
    tests = results.diagnostics()
    say(
        f"  diagnostics: Ljung–Box {number(tests.ljung_box, '.1f')} "
        f"(p {number(tests.ljung_box_p, '.3f')}), "
        f"Anderson–Darling {number(tests.anderson_darling, '.1f')} "
        f"(p {number(tests.anderson_darling_p, '.3f')})"
    )
    test = run.backtest
    ours, naive = (test.errors(row).rmse for row in (test.predicted[0], test.seasonal_naive))
    say(
        f"  one hour ahead: RMSE {number(ours)} (seasonal naive {number(naive)}); "
        f"80% intervals cover {number(test.coverage, '.0%')}"
    )


def _show_errors(tests: Sequence[Backtest], model: str) -> None:
    def row(name: str, predicted: Callable[[Backtest], Floats]) -> list[str]:
        errors = [test.errors(predicted(test)) for test in tests]
        mae, rmse, relative = (_mean(column) for column in zip(*map(astuple, errors), strict=True))
        naive = (test.errors(test.seasonal_naive).rmse for test in tests)
        ratio = _mean(e.rmse / base for e, base in zip(errors, naive, strict=True) if base)
        return [
            name,
            *(number(v, ".3f") for v in (mae, rmse)),
            number(relative, ".1%"),
            number(ratio, ".3f"),
        ]

    def ahead(horizon: int) -> list[str]:
        return row(f"{model}, {horizon} h ahead", lambda test: test.predicted[horizon - 1])

    say(
        f"Errors in events an hour{f', as means over {len(tests)} sources' * (len(tests) > 1)}",
        bold=True,
    )
    table(
        ["Forecast", "MAE", "RMSE", "Relative error", "RMSE / seasonal naive"],
        [
            *map(ahead, range(1, len(tests[0].predicted) + 1)),
            row("seasonal naive", lambda test: test.seasonal_naive),
            row("hour-of-week mean", lambda test: test.hour_of_week),
        ],
    )
    width = _mean(float((test.upper - test.lower).mean()) for test in tests)
    say(
        f"80% intervals one hour ahead cover {number(_mean(t.coverage for t in tests), '.1%')} "
        f"of counts, and are {number(width)} events wide."
    )


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else math.nan

"""The plots of `freshcast forecast`: the paper's Figures 1 to 4 and 10, for one source."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from freshcast.evaluation.backtests import Run
from freshcast.forecasting import HourlySeries, Results, autocorrelation, periodogram
from freshcast.forecasting.backtesting import Backtest
from freshcast.reports.figures import BLUE, GREEN, GREY, ORANGE, figure
from freshcast.timeunits import HOUR

_LAYOUT = [
    ["series"] * 2,
    ["acf", "spectrum"],
    ["trend", "seasonal"],
    ["irregular"] * 2,
    ["forecast"] * 2,
]
_HOURS_IN_DETAIL = 7 * 24
_PERIODS_LABELLED = 4


def draw(run: Run, path: Path) -> None:
    with figure(path, f"{run.name}: {run.results.method}", 12, 13) as drawing:
        axes = drawing.subplot_mosaic(_LAYOUT)  # type: ignore[arg-type, unused-ignore]
        _series(axes["series"], run.results)
        _autocorrelation(axes["acf"], run.results.series)
        _spectrum(axes["spectrum"], run.results.series)
        _decomposition(axes["trend"], axes["seasonal"], axes["irregular"], run.results)
        _forecast(axes["forecast"], run.backtest)


def _times(series: HourlySeries) -> NDArray[np.datetime64]:
    return (series.start + HOUR * np.arange(len(series))).astype("datetime64[s]")


def _series(axes: Axes, results: Results) -> None:
    times, counts = _times(results.series), results.series.counts
    axes.set(title="History (times in UTC)", ylabel="Events an hour")
    axes.plot(times, counts, color=GREY, linewidth=0.6)
    if len(results.outliers):
        axes.plot(
            times[results.outliers], counts[results.outliers], "x", color=ORANGE, label="Outlier"
        )
        axes.legend(loc="upper right")


def _autocorrelation(axes: Axes, series: HourlySeries) -> None:
    found = autocorrelation(series)
    lags = np.arange(len(found.values))
    axes.set(title="Autocorrelation, with the 95% band", xlabel="Lag (hours)", xticks=lags[::24])
    axes.axhspan(-found.band, found.band, color=ORANGE, alpha=0.2, linewidth=0)
    axes.vlines(lags[1:], 0, found.values[1:], color=BLUE, linewidth=1)


def _spectrum(axes: Axes, series: HourlySeries) -> None:
    spectrum = periodogram(series)
    axes.set(title="Periodogram", xlabel="Period (hours)", ylabel="Power")
    if not len(spectrum.periods):
        return _nothing_to_draw(axes)
    axes.semilogx(spectrum.periods, spectrum.power, color=BLUE, linewidth=1)
    axes.margins(y=0.15)
    for period in spectrum.found[:_PERIODS_LABELLED]:
        peak = (period, float(spectrum.power[spectrum.periods == period][0]))
        axes.annotate(f"{period:.4g} h", peak, (0, 3), textcoords="offset points", ha="center")
    return None


def _decomposition(trend: Axes, seasonal: Axes, irregular: Axes, results: Results) -> None:
    trend.set(title="STL trend", ylabel="Events an hour")
    seasonal.set(title="STL seasonal component, last week")
    irregular.set(title="STL irregular component", ylabel="Events an hour")
    if (parts := results.decomposition) is None:
        for axes in (trend, seasonal, irregular):
            _nothing_to_draw(axes)
        return
    times, week = _times(results.series), slice(-_HOURS_IN_DETAIL, None)
    trend.plot(times, parts.trend, color=BLUE)
    seasonal.plot(times[week], parts.seasonal[week], color=BLUE)
    irregular.plot(times, parts.irregular, color=GREY, linewidth=0.6)


def _forecast(axes: Axes, test: Backtest) -> None:
    week = slice(_HOURS_IN_DETAIL)
    times = _times(test.actual)[week]
    axes.set(title="The backtest, up to its first week", ylabel="Events an hour")
    band = (test.lower[week], test.upper[week])
    axes.fill_between(
        times, *band, step="mid", color=BLUE, alpha=0.15, linewidth=0, label="80% interval"
    )
    axes.plot(times, test.actual.counts[week], ".", color="black", markersize=4, label="Actual")
    axes.plot(
        times,
        test.predicted[-1, week],
        color=GREEN,
        linewidth=1,
        label=f"{len(test.predicted)} h ahead",
    )
    axes.plot(times, test.predicted[0, week], color=BLUE, linewidth=1.3, label="1 h ahead")
    axes.legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 1))


def _nothing_to_draw(axes: Axes) -> None:
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, "Too little data", color=GREY, ha="center", transform=axes.transAxes)

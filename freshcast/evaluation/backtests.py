"""Fits and backtests a forecaster on every source."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from freshcast.errors import DataError
from freshcast.evaluation.sources import SeriesByName
from freshcast.evaluation.trial import USUAL_HISTORY_S
from freshcast.forecasting import AutoModel, HourlySeries, PaperModel, Results, backtest
from freshcast.forecasting.arma_fitting import Criterion
from freshcast.forecasting.backtesting import Backtest
from freshcast.parallel import map_on_cores
from freshcast.timeunits import HOUR, format_duration, isoformat, start_of

_HISTORY_SHARE = 0.8


@dataclass(frozen=True, slots=True)
class Window:
    """The history runs from `start` to `cut`, and the backtest from there to `end`."""

    start: int
    cut: int
    end: int


@dataclass(frozen=True, slots=True)
class Run:
    name: str
    results: Results
    backtest: Backtest

    @property
    def events(self) -> float:
        return float(np.nansum(self.results.series.counts) + np.nansum(self.backtest.actual.counts))


def choose_window(
    series: SeriesByName, history_s: int | None, test_s: int, *, latest: bool
) -> Window:
    """From the start of the data or, with `latest`, up to its end. A short backtest is cut off."""
    first, last = min(s.start for s in series.values()), max(s.end for s in series.values())
    if history_s is None:
        is_short = last - first <= USUAL_HISTORY_S
        history_s = start_of(_HISTORY_SHARE * (last - first), HOUR) if is_short else USUAL_HISTORY_S
    if history_s >= last - first:
        raise DataError(
            f"The data covers {format_duration(last - first)}, which leaves nothing to backtest "
            f"after a history of {format_duration(history_s)}. Give a shorter --history, or none."
        )
    start = max(first, last - history_s - test_s) if latest else first
    return Window(start, start + history_s, min(start + history_s + test_s, last))


def run(
    series: SeriesByName, window: Window, model: Literal["auto", "paper"], criterion: Criterion
) -> list[Run]:
    return list(
        map_on_cores(partial(_run_one, window, model, criterion), series.items(), len(series))
    )


def write_predictions(runs: Sequence[Run], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("time", "source", "horizon", "predicted"))
        for one in runs:
            for hour, by_horizon in enumerate(one.backtest.predicted.T.tolist()):
                time = isoformat(one.backtest.actual.start + hour * HOUR).replace("+00:00", "Z")
                writer.writerows(
                    (time, one.name, horizon, f"{value:.4f}")
                    for horizon, value in enumerate(by_horizon, start=1)
                )


def _run_one(
    window: Window, model: str, criterion: Criterion, named: tuple[str, HourlySeries]
) -> Run:
    name, series = named
    past = series.between(window.start, window.cut)
    results = (PaperModel(past, criterion=criterion) if model == "paper" else AutoModel(past)).fit()
    return Run(name, results, backtest(results, series.between(window.cut, window.end)))

"""Hourly series of changes, by source name, from wherever the user keeps them."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from freshcast.errors import DataError
from freshcast.evaluation.generated import generate_trace
from freshcast.evaluation.trace import read_trace
from freshcast.forecasting.series import HourlySeries
from freshcast.store import history, sites
from freshcast.store.database import Database

SeriesByName = dict[str, HourlySeries]


def from_trace(folder: Path) -> tuple[SeriesByName, list[str]]:
    """The series, and the rows that were skipped."""
    trace = read_trace(folder)
    return {source.name: source.changes() for source in trace.sources}, trace.problems


def generated(duration_s: float) -> SeriesByName:
    return {source.name: source.changes() for source in generate_trace(duration_s).sources}


def from_database(location: str) -> SeriesByName:
    found = {}
    with Database(location) as database, database.reading() as connection:
        timezones = sites.timezones(connection)
        for site, tallies in history.hours_since(connection, 0).items():
            counts = {hour: (t.new_pages + t.updates, t.observed_s) for hour, t in tallies.items()}
            series = HourlySeries.from_counts(counts, timezone=timezones[site])
            if len(seen := np.flatnonzero(series.is_observed)):
                found[site] = replace(series, counts=series.counts[: seen[-1] + 1])
    if not found:
        raise DataError(
            "The crawl has not yet watched any site for a whole hour. Let it run longer."
        )
    return dict(sorted(found.items()))


def only(series: SeriesByName, name: str | None) -> SeriesByName:
    if name is None:
        return series
    if name not in series:
        nearest = ", ".join(get_close_matches(name, series, n=5, cutoff=0))
        raise DataError(f"There is no source named {name!r}. The nearest are: {nearest}.")
    return {name: series[name]}

"""The nightly refit: each site's stored counts in, its stored forecast out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from freshcast.forecasting.auto import AutoModel
from freshcast.forecasting.forecast import Forecast
from freshcast.forecasting.localtime import HOURS_A_DAY
from freshcast.forecasting.results import stored_form
from freshcast.forecasting.series import HourlySeries
from freshcast.parallel import map_on_cores
from freshcast.store import history
from freshcast.store.database import Database
from freshcast.timeunits import HOUR, WEEK

HISTORY_S = 8 * WEEK


@dataclass(frozen=True, slots=True)
class Outcome:
    site: str
    summary: str
    failed: bool = False
    forecast: Forecast | None = None


@dataclass(frozen=True, slots=True)
class _SiteHistory:
    site: str
    counts: dict[int, tuple[float, float]]
    spans: list[tuple[float, float]]


def refit(database: Database, clock: Callable[[], float]) -> Iterator[Outcome]:
    """Refit every site. A site whose fit fails keeps its last good forecast."""
    with database.reading() as connection:
        sites = history.site_names(connection)
    histories = (_read_history(database, site, clock()) for site in sites)
    for outcome in map_on_cores(_fit, histories, len(sites)):
        if outcome.forecast:
            with database.writing() as connection:
                history.save_forecast(connection, outcome.site, outcome.forecast, clock())
        yield outcome
    with database.writing() as connection:
        history.record_refit(connection, clock())


def _read_history(database: Database, site: str, now: float) -> _SiteHistory:
    with database.reading() as connection:
        tallies = history.recent_counts(connection, site, HISTORY_S)
        spans = history.publication_spans(connection, site, min(tallies, default=now))
    # New pages alone, since they are what a poll finds. Updates are counted late, at a revisit,
    # and would make every recent hour look quiet. The current hour is left for the crawl to add.
    counts = {
        hour: (t.new_pages, t.observed_s) for hour, t in tallies.items() if hour + HOUR <= now
    }
    return _SiteHistory(site, counts, spans)


def _fit(past: _SiteHistory) -> Outcome:
    try:
        series = HourlySeries.from_counts(past.counts)
        if series.is_observed.sum() < HOURS_A_DAY:
            return Outcome(past.site, "under a day observed, so the crawl uses its running mean")
        series = replace(series, event_spans=np.array(past.spans).reshape(-1, 2))
        forecast = stored_form(AutoModel(series).fit())
        if not np.isfinite([*forecast.weekly, *forecast.arma.state, forecast.arma.sigma]).all():
            raise ValueError("the result is not finite")
    except Exception as error:  # noqa: BLE001 - numerical code fails in many ways
        return Outcome(past.site, f"the fit failed ({error}); keeping the last good forecast", True)
    summary = f"{forecast.method}; {forecast.weekly.sum() / 7:,.0f} new stories a day"
    return Outcome(past.site, summary, forecast=forecast)

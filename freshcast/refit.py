"""The nightly refit: each site's stored counts in, its stored forecast out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from freshcast.errors import StoreError
from freshcast.forecasting.model import fit_forecast
from freshcast.store import history
from freshcast.store.database import Database
from freshcast.timeunits import WEEK

HISTORY_S = 8 * WEEK


@dataclass(frozen=True, slots=True)
class Outcome:
    site: str
    summary: str
    failed: bool = False


def refit(database: Database, clock: Callable[[], float]) -> Iterator[Outcome]:
    """Refit every site in turn. A site whose fit fails keeps its last good forecast."""
    with database.reading() as connection:
        sites = history.site_names(connection)
    for site in sites:
        try:
            yield Outcome(site, _refit_site(database, site, clock()))
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001 - numerical code fails in many ways
            yield Outcome(site, f"the fit failed ({error}); keeping the last good forecast", True)
    with database.writing() as connection:
        history.record_refit(connection, clock())


def _refit_site(database: Database, site: str, now: float) -> str:
    with database.reading() as connection:
        counts = history.recent_counts(connection, site, HISTORY_S)
    forecast = fit_forecast(counts)
    if forecast is None:
        return "under a day observed, so the crawl uses its running mean"
    with database.writing() as connection:
        history.save_forecast(connection, site, forecast, now)
    return f"{forecast.method}; {sum(forecast.weekly) / 7:,.0f} changes a day"

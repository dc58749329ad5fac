"""Hourly counts, and the forecasts fitted to them."""

import json
from collections.abc import Mapping

from sqlalchemy import Connection, func, insert, select

from freshcast.forecasting.forecast import Forecast
from freshcast.records import Tally
from freshcast.store import publication
from freshcast.store.rows import from_row, site_id, to_row, upsert
from freshcast.store.schema import forecasts, hourly_counts, refits, sites, stories, versions


def add_counts(connection: Connection, site: str, by_hour: Mapping[int, Tally]) -> None:
    key = connection.scalar(select(site_id(site)))
    rows = ({"site_id": key, "hour": hour, **to_row(tally)} for hour, tally in by_hour.items())
    upsert(connection, hourly_counts, rows, adding=True)


def recent_counts(connection: Connection, site: str, span_s: float) -> dict[int, Tally]:
    """A site's counts for the `span_s` up to its latest, however long ago that was."""
    of_site = hourly_counts.c.site_id == site_id(site)
    latest = connection.scalar(select(func.max(hourly_counts.c.hour)).where(of_site)) or 0
    query = select(hourly_counts).where(of_site, hourly_counts.c.hour > latest - span_s)
    return {row["hour"]: from_row(Tally, row) for row in connection.execute(query).mappings()}


def totals_since(connection: Connection, since: float) -> dict[str, Tally]:
    sums = [func.sum(hourly_counts.c[name]).label(name) for name in to_row(Tally())]
    query = select(sites.c.name, *sums).join(hourly_counts).where(hourly_counts.c.hour >= since)
    rows = connection.execute(query.group_by(sites.c.name)).mappings()
    return {row["name"]: from_row(Tally, row) for row in rows}


def hours_since(connection: Connection, since: float) -> dict[str, dict[int, Tally]]:
    query = select(sites.c.name, hourly_counts).join(sites).where(hourly_counts.c.hour >= since)
    hours: dict[str, dict[int, Tally]] = {}
    for row in connection.execute(query).mappings():
        hours.setdefault(row["name"], {})[row["hour"]] = from_row(Tally, row)
    return hours


def publication_spans(connection: Connection, site: str, since: float) -> list[tuple[float, float]]:
    """The earliest and latest time at which each of a site's stories can have appeared."""
    query = (
        select(publication.EARLIEST, publication.LATEST)
        .select_from(stories.outerjoin(versions, publication.IS_FIRST_VERSION))
        .where(stories.c.site_id == site_id(site), stories.c.first_seen_at >= since)
        .where(stories.c.unseen_at.is_not(None))
    )
    return [(earliest, latest) for earliest, latest in connection.execute(query)]


def has_counts(connection: Connection) -> bool:
    return connection.execute(select(hourly_counts).limit(1)).first() is not None


def site_names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(sites.c.name).order_by(sites.c.name)))


def save_forecast(connection: Connection, site: str, forecast: Forecast, now: float) -> None:
    """Replace a site's forecast. Raises ValueError if a number is not finite."""
    row = {
        "site_id": connection.scalar(select(site_id(site))),
        "fitted_at": now,
        "model_json": json.dumps(forecast.to_plain(), allow_nan=False, separators=(",", ":")),
    }
    upsert(connection, forecasts, [row])


def load_forecasts(connection: Connection) -> dict[str, Forecast]:
    rows = connection.execute(select(sites.c.name, forecasts.c.model_json).join(forecasts))
    return {site: Forecast.from_plain(json.loads(model_json)) for site, model_json in rows}


def record_refit(connection: Connection, now: float) -> None:
    connection.execute(insert(refits).values(finished_at=now))


def last_refit_at(connection: Connection) -> float | None:
    query = select(refits.c.finished_at).order_by(refits.c.id.desc()).limit(1)
    finished_at: float | None = connection.scalar(query)
    return finished_at

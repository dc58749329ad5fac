"""`freshcast refit`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from freshcast.cli.common import DatabaseOption
from freshcast.config import DEFAULT_DATABASE
from freshcast.terminal import printable

if TYPE_CHECKING:
    from freshcast.store.database import Database


def refit(
    database: DatabaseOption = DEFAULT_DATABASE,
    unless_done_since: Annotated[float | None, typer.Option(hidden=True)] = None,
) -> None:
    """Refit every site's forecast now. A running crawl picks up the result."""
    from freshcast.store.database import Database
    from freshcast.store.history import last_refit_at

    # Every worker comes here each night. The rest wait for the first, in case it dies.
    with Database(database) as opened, opened.alone_in("refit"):
        with opened.reading() as connection:
            done_at = last_refit_at(connection)
        if unless_done_since is None or done_at is None or done_at < unless_done_since:
            refit_and_report(opened)


def refit_and_report(database: "Database") -> None:
    from freshcast.refit import refit as refit_sites

    failures = sites = 0
    for outcome in refit_sites(database, time.time):
        typer.echo(f"{printable(outcome.site)}: {outcome.summary}", err=outcome.failed)
        sites += 1
        failures += outcome.failed
    typer.echo(f"Refit done for {sites - failures} of {sites} sites.")
    raise typer.Exit(1 if failures else 0)

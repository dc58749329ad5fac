"""`freshcast refit`."""

import time
from typing import TYPE_CHECKING

import typer

from freshcast.cli.common import DatabaseOption
from freshcast.config import DEFAULT_DATABASE
from freshcast.terminal import printable

if TYPE_CHECKING:
    from freshcast.store.database import Database


def refit(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Refit every site's forecast now. A running crawl picks up the result."""
    from freshcast.store.database import Database

    with Database(database) as opened:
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

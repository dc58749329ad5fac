"""`freshcast refit`."""

import time

import typer

from freshcast.cli.common import DatabaseOption
from freshcast.config import DEFAULT_DATABASE


def refit(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Refit every site's forecast now. A running crawl picks up the result."""
    from freshcast.refit import refit as refit_sites
    from freshcast.store.database import Database

    failures = sites = 0
    with Database(database) as opened:
        for outcome in refit_sites(opened, time.time):
            typer.echo(f"{outcome.site}: {outcome.summary}", err=outcome.failed)
            sites += 1
            failures += outcome.failed
    typer.echo(f"Refit done for {sites - failures} of {sites} sites.")
    raise typer.Exit(1 if failures else 0)

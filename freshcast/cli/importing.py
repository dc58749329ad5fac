"""`freshcast import`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from freshcast.cli import common
from freshcast.cli.refit import refit_and_report
from freshcast.config import DEFAULT_DATABASE
from freshcast.terminal import counted, printable

_UNMATCHED = (
    "No site matches {count} without a url, such as {first!r}. Only a site of the same name will "
    "use that history. To match by address, add a url column to sources.csv."
)


def import_trace(
    trace: Annotated[Path, typer.Argument(help="A trace's folder.")],
    database: common.DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Load a trace as history, so that a crawl starts with its models fitted."""
    from freshcast.evaluation.importing import import_sources
    from freshcast.evaluation.trace import read_trace
    from freshcast.store.database import Database

    read = read_trace(trace)
    common.warn(read.problems)
    with Database(database, create=True) as opened:
        hours, unmatched = 0, []
        for one in import_sources(opened, read.sources, time.time()):
            name = one.site if one.site == one.source else f"{one.source} (as {one.site})"
            added = f"{one.pages:,} stories in {one.hours:,} hours" if one.hours else "nothing new"
            typer.echo(f"{printable(name)}: {added}")
            hours += one.hours
            unmatched += [one.source] * one.is_unmatched
        if unmatched:
            common.warn(
                [_UNMATCHED.format(count=counted(len(unmatched), "source"), first=unmatched[0])]
            )
        if hours:
            refit_and_report(opened)

"""`freshcast status`."""

import time
from typing import Annotated

import typer

from freshcast.cli.common import DatabaseOption, JsonOption, warn
from freshcast.cli.printing import print_json
from freshcast.config import DEFAULT_DATABASE


def status(
    database: DatabaseOption = DEFAULT_DATABASE,
    check: Annotated[
        bool, typer.Option("--check", help="List only flagged sites, and exit with 1 if any.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the budget spent, each site against its forecast, and what needs attention."""
    from freshcast.oversight.status import read_status
    from freshcast.reports import status_text
    from freshcast.store.database import Database

    with Database(database) as opened:
        found = read_status(opened, time.time())
    warn(found.problems)
    if as_json:
        print_json(status_text.record(found))
    else:
        status_text.show(found, only_flags=check)
    if check and found.flagged:
        raise typer.Exit(1)

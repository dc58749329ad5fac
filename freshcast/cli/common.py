"""Options that several commands share."""

from typing import Annotated

import typer

DatabaseOption = Annotated[
    str,
    typer.Option("--database", envvar="FRESHCAST_DATABASE", help="The crawl's database file."),
]

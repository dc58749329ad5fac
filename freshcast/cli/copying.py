"""`freshcast copy`."""

from typing import Annotated

import typer

from freshcast.errors import ConfigError


def copy(
    source: Annotated[str, typer.Argument(help="The SQLite file. Its crawl must be stopped.")],
    target: Annotated[str, typer.Argument(help="A new database: postgresql://user@host/name")],
) -> None:
    """Copy a whole crawl from SQLite into PostgreSQL, where many workers can share it."""
    from freshcast.store.copying import copy_crawl
    from freshcast.store.database import Database, is_postgres

    if is_postgres(source) or not is_postgres(target):
        raise ConfigError(
            "This copies from SQLite to PostgreSQL. "
            "Example: freshcast copy freshcast.db postgresql://user@host/name"
        )
    with (
        Database(source) as old,
        old.backend.sole_crawl(),
        Database(target, create=True) as new,
    ):
        for table, count in copy_crawl(old, new):
            if count:
                typer.echo(f"{count:>12,}  {table}")
        typer.echo(f"Copied {old.name} to {new.name}. Set FRESHCAST_DATABASE to its URL.")

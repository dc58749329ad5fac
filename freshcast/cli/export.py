"""`freshcast export`."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from freshcast.cli.common import DatabaseOption, plain_file_errors, warn
from freshcast.config import DEFAULT_DATABASE
from freshcast.errors import ConfigError, FreshcastError
from freshcast.terminal import counted

app = typer.Typer(no_args_is_help=True, help="Get data out of a crawl's database.")

_ONLY_WHAT_WAS_SEEN = (
    "This trace holds only what the crawl saw. Stories and edits that came and went between its "
    "visits are missing, times without a believable stamp are estimates, and downtime reads as "
    "silence. So it flatters schedules that resemble the crawl's own."
)


@app.command()
def versions(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Print every stored version as JSON Lines, oldest first."""
    from freshcast.store.database import Database
    from freshcast.store.versions import all_versions

    with Database(database) as opened:
        _print_lines(version.as_item() for version in all_versions(opened))


@app.command()
def sightings(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Print each removal, wall and return to an earlier version as JSON Lines, oldest first."""
    from freshcast.store.database import Database
    from freshcast.store.sightings import all_sightings

    with Database(database) as opened:
        _print_lines(sighting.as_line() for sighting in all_sightings(opened))


@app.command()
def trace(
    folder: Annotated[Path, typer.Argument(help="Where to write sources.csv and events.csv.")],
    database: DatabaseOption = DEFAULT_DATABASE,
    force: Annotated[bool, typer.Option("--force", help="Replace a trace that is there.")] = False,
) -> None:
    """Write what the crawl saw as a trace, for evaluate, forecast or import."""
    from freshcast.evaluation.exporting import crawled_sources
    from freshcast.evaluation.trace import trace_files, write_trace
    from freshcast.store.database import Database

    with plain_file_errors(folder):
        if folder.exists() and not folder.is_dir():
            raise ConfigError(f"{folder} is a file. Name a folder for the trace.")
        if trace_files(folder) and not force:
            raise ConfigError(
                f"{folder} already holds a trace. Name another folder, or add --force."
            )
        with Database(database) as opened:
            sources = crawled_sources(opened)
        write_trace(sources, folder)
    events = sum(len(source.events) for source in sources)
    typer.echo(f"Wrote {counted(events, 'event')} of {counted(len(sources), 'site')} to {folder}.")
    warn([_ONLY_WHAT_WAS_SEEN])


def _print_lines(records: Iterable[dict[str, object]]) -> None:
    # A terminal gets escapes, so that no character in a story can act on it.
    escape = sys.stdout.isatty()
    try:
        for record in records:
            line = json.dumps(record, ensure_ascii=escape)
            # Some readers split lines at these two, which JSON leaves unescaped.
            line = line.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
            sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # as with `| head`: Typer exits quietly
    except OSError as error:
        raise FreshcastError(
            f"Cannot write the export: {error.strerror}. Send it to a place with more room."
        ) from error

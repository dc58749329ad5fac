"""`freshcast export`."""

import json
import sys

import typer

from freshcast.cli.common import DatabaseOption
from freshcast.config import DEFAULT_DATABASE
from freshcast.errors import FreshcastError

app = typer.Typer(no_args_is_help=True, help="Get data out of a crawl's database.")


@app.command()
def versions(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Print every stored version as JSON Lines, oldest first."""
    from freshcast.store.database import Database
    from freshcast.store.versions import all_versions

    # A terminal gets escapes, so that no character in a story can act on it.
    escape = sys.stdout.isatty()
    with Database(database) as opened:
        try:
            for version in all_versions(opened):
                line = json.dumps(version.as_item(), ensure_ascii=escape)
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

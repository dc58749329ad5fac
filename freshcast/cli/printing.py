"""Records on standard output, for other programs. A terminal gets escapes in place of controls."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from freshcast.errors import FreshcastError
from freshcast.tables import safe_cell
from freshcast.terminal import escaped


def print_json(record: Mapping[str, object]) -> None:
    _print([json.dumps(record, indent=2, allow_nan=False), "\n"])


def print_json_lines(records: Iterable[Mapping[str, object]]) -> None:
    escape = sys.stdout.isatty()
    lines = (json.dumps(record, ensure_ascii=escape) for record in records)
    # Some readers split lines at these two, which JSON leaves unescaped.
    _print(line.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029") + "\n" for line in lines)


def print_csv(fields: Sequence[str], records: Iterable[Mapping[str, object]]) -> None:
    rows = ([record[field] for field in fields] for record in records)
    lines = map(_csv_line, chain([fields], rows))
    _print((f"{escaped(line.rstrip())}\n" for line in lines) if sys.stdout.isatty() else lines)


def _csv_line(row: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(safe_cell, row))
    return line.getvalue()


def _print(parts: Iterable[str]) -> None:
    try:
        for part in parts:
            sys.stdout.buffer.write(part.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # as with `| head`: Typer exits quietly
    except OSError as error:
        raise FreshcastError(
            f"Cannot write the output: {error.strerror}. Send it to a place with more room."
        ) from error

"""Opens the database safely, migrates it, and turns the driver's errors into plain ones."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from filelock import FileLock, Timeout
from sqlalchemy import (
    URL,
    Column,
    Connection,
    RowMapping,
    Select,
    create_engine,
    event,
    inspect,
    make_url,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from freshcast.errors import StoreError

_BUSY_TIMEOUT_S = 30
_ROWS_PER_READ = 200
_CHOOSE_ANOTHER = "Nothing was changed. Name another file in FRESHCAST_DATABASE or --database."


class Database:
    """One SQLite file. Only one crawl may have it open; other commands may join at any time."""

    def __init__(self, location: str, *, for_crawl: bool = False, create: bool = False) -> None:
        """Open `location`, a path or a `sqlite:///` URL. A crawl always creates a missing file."""
        self.path = _sqlite_path(location)
        self._resources = ExitStack()
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": _BUSY_TIMEOUT_S},
        )
        event.listen(self._engine, "connect", _configure)
        try:
            self._open(for_crawl, create or for_crawl)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()
        self._resources.close()

    def reading(self) -> AbstractContextManager[Connection]:
        """A consistent view that blocks no writer."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is committed whole or not at all."""
        # The write lock is taken first: upgrading to it midway fails without waiting.
        return self._transaction("BEGIN IMMEDIATE")

    def in_order(self, query: Select[Any], key: Column[int]) -> Iterator[RowMapping]:
        """All of a query's rows. Each read is short, so a slow consumer never holds up a crawl."""
        last = 0
        while True:
            with self.reading() as connection:
                page = query.where(key > last).order_by(key).limit(_ROWS_PER_READ)
                rows = connection.execute(page).mappings().all()
            yield from rows
            if len(rows) < _ROWS_PER_READ:
                return
            last = rows[-1][key.name]

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(opening)
                yield connection
        except DBAPIError as error:
            raise self._explained(error) from error

    def _open(self, for_crawl: bool, create: bool) -> None:
        try:
            self._check_path(create)
            migrations = Config()
            migrations.set_main_option("script_location", "freshcast.store:migrations")
            is_current = self._is_current(ScriptDirectory.from_config(migrations), create)
            if for_crawl:
                self._resources.enter_context(self._lock())
            if not is_current:
                with ExitStack() as migrating:
                    if not for_crawl:
                        migrating.enter_context(self._lock())
                    self._migrate(migrations)
        except OSError as error:
            raise StoreError(
                f"Cannot open the database {self.path}: {error.strerror}. "
                "Check the folder's permissions and free disk space."
            ) from error

    def _check_path(self, create: bool) -> None:
        if self.path.is_dir():
            raise StoreError(f"{self.path} is a folder, not a database. {_CHOOSE_ANOTHER}")
        if not create and not self.path.exists():
            raise StoreError(
                f"There is no database at {self.path}. "
                "Run a crawl first, or name its file with --database."
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def _is_current(self, scripts: ScriptDirectory, create: bool) -> bool:
        """Whether the schema is today's. A file that is not ours is refused before any write."""
        with self.reading() as connection:
            tables = inspect(connection).get_table_names()
            if not tables and create:
                return False
            if not {"alembic_version", "placements"} <= set(tables):
                raise StoreError(f"{self.path} is not a Freshcast database. {_CHOOSE_ANOTHER}")
            found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if found not in {script.revision for script in scripts.walk_revisions()}:
            raise StoreError(
                f"{self.path} has a newer schema ({found}) than this Freshcast knows "
                f"({scripts.get_current_head()}). Nothing was changed. Upgrade Freshcast."
            )
        return bool(found == scripts.get_current_head())

    @contextmanager
    def _lock(self) -> Iterator[None]:
        # The system drops this lock when its process dies, so a crash leaves nothing to clean up.
        lock = FileLock(f"{self.path}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise StoreError(
                f"Another crawl is already running on {self.path}. "
                "Stop it first, or give this one its own FRESHCAST_DATABASE."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _migrate(self, migrations: Config) -> None:
        # Write-ahead logging lets commands read during a crawl. The file remembers it.
        with self._transaction("PRAGMA journal_mode = WAL"):
            pass
        with self.writing() as connection:
            migrations.attributes["connection"] = connection
            command.upgrade(migrations, "head")

    def _explained(self, error: DBAPIError) -> StoreError:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return StoreError(f"{self.path} is not a database. {_CHOOSE_ANOTHER}")
        fixes = {
            sqlite3.SQLITE_FULL: "The disk is full. Free some space and start again",
            sqlite3.SQLITE_IOERR: "The disk is full or failing. Free some space and start again",
            sqlite3.SQLITE_BUSY: "Close the program that is writing to it and start again",
        }
        if code in fixes:
            fix = f"{fixes[code]}; what was stored is intact"
        elif code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            fix = "Check free disk space, and that the file and its folder can be written"
        else:
            fix = "The file seems damaged: restore a backup, or try sqlite3's .recover on a copy"
        return StoreError(f"Cannot use the database {self.path}: {error.orig}. {fix}.")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # Transactions are begun by hand, because the driver would leave migrations outside them.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")


def _sqlite_path(location: str) -> Path:
    path: str | None = location
    if "://" in location:
        try:
            url = make_url(location)
        except (ArgumentError, ValueError):
            path = None
        else:
            path = url.database if url.get_backend_name() == "sqlite" else None
    if not path or path == ":memory:":
        # The value is not repeated, since a URL may hold a password.
        raise StoreError(
            "FRESHCAST_DATABASE (or --database) must name an SQLite file, "
            "such as freshcast.db or sqlite:///freshcast.db."
        )
    # Resolved, so that two names for one file share one lock.
    return Path(path).expanduser().resolve()

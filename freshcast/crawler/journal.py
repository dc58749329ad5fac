"""The crawl's way to its database: one thread, in order, off the reactor."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from freshcast.errors import StoreError
from freshcast.store.batch import Batch
from freshcast.store.database import Database

Result = TypeVar("Result")
Args = ParamSpec("Args")
# The first argument is a connection, whose type only the store may name.
Operation = Callable[Concatenate[Any, Args], Result]


class Journal:
    """Notes go into `batch`, and reach the disk at the next `commit`, `read` or `write`."""

    def __init__(self, database: Database) -> None:
        self.batch = Batch()
        self.failure: StoreError | None = None
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="freshcast-store")

    def commit(self) -> "asyncio.Future[None]":
        """Done when everything noted so far is committed."""
        return self._after_commit(lambda: None)

    def read(
        self, query: Operation[Args, Result], *args: Args.args, **kwargs: Args.kwargs
    ) -> "asyncio.Future[Result]":
        """Commit, and then run `query(connection, …)`, which sees all that was noted."""

        def run() -> Result:
            with self._database.reading() as connection:
                return query(connection, *args, **kwargs)

        return self._after_commit(run)

    def write(
        self, change: Operation[Args, Result], *args: Args.args, **kwargs: Args.kwargs
    ) -> "asyncio.Future[Result]":
        """The same, for a change that is committed before its result is given."""

        def run() -> Result:
            with self._database.writing() as connection:
                return change(connection, *args, **kwargs)

        return self._after_commit(run)

    def close(self) -> None:
        self._thread.shutdown()

    def _after_commit(self, operation: Callable[[], Result]) -> "asyncio.Future[Result]":
        batch, self.batch = self.batch, Batch()
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._thread, self._write_then, batch, operation)

    def _write_then(self, batch: Batch, operation: Callable[[], Result]) -> Result:
        # After one lost batch, later ones could record that a page is unchanged since a version
        # that was never stored.
        if self.failure:
            raise self.failure
        try:
            batch.write(self._database)
            return operation()
        except StoreError as error:
            self.failure = error
            raise

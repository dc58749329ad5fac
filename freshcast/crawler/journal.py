"""The crawl's way to its database: one thread, in order, off the reactor."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from freshcast.errors import OutageError, StoreError
from freshcast.store.batch import Batch
from freshcast.store.database import Connection, Database

Result = TypeVar("Result")
Args = ParamSpec("Args")
Operation = Callable[Concatenate[Connection, Args], Result]


class Journal:
    """Notes go into `batch`, and reach the disk at the next `commit`, `read` or `write`."""

    def __init__(self, database: Database, fence: Callable[[Connection], None]) -> None:
        """`fence` begins every change, and raises if this process may no longer make any."""
        self.batch = Batch()
        self.failure: StoreError | None = None
        self._database, self._fence = database, fence
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="freshcast-store")

    def commit(self) -> "asyncio.Future[None]":
        """Done when everything noted so far is committed."""
        return self._in_turn(self._commit)

    def read(
        self, query: Operation[Args, Result], *args: Args.args, **kwargs: Args.kwargs
    ) -> "asyncio.Future[Result]":
        """Commit, and then run `query(connection, …)`, which sees all that was noted."""

        def run(batch: Batch) -> Result:
            self._commit(batch)
            with self._database.one_by_one() as connection:
                return query(connection, *args, **kwargs)

        return self._in_turn(run)

    def write(
        self, change: Operation[Args, Result], *args: Args.args, **kwargs: Args.kwargs
    ) -> "asyncio.Future[Result]":
        """The same, for a change that is committed before its result is given."""

        def run(batch: Batch) -> Result:
            self._commit(batch)
            return self._fenced(lambda connection: change(connection, *args, **kwargs))

        return self._in_turn(run)

    def close(self) -> None:
        self.failure = self.failure or OutageError("The crawl of these sites has ended.")
        self._thread.shutdown(wait=False)

    def _commit(self, batch: Batch) -> None:
        if batch:
            self._fenced(batch.apply)

    def _fenced(self, change: Callable[[Connection], Result]) -> Result:
        def run(connection: Connection) -> Result:
            self._fence(connection)
            return change(connection)

        return self._database.write(run)

    def _in_turn(self, operation: Callable[[Batch], Result]) -> "asyncio.Future[Result]":
        if self.failure:
            raise self.failure
        batch, self.batch = self.batch, Batch()
        return asyncio.get_running_loop().run_in_executor(self._thread, self._run, operation, batch)

    def _run(self, operation: Callable[[Batch], Result], batch: Batch) -> Result:
        # After one lost batch, later ones could record that a page is unchanged since a version
        # that was never stored.
        if self.failure:
            raise self.failure
        try:
            return operation(batch)
        except StoreError as error:
            self.failure = error
            raise

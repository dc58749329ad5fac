"""The crawl's way to its database: one thread, in order, off the reactor."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from freshcast.errors import StoreError
from freshcast.store.batch import Batch
from freshcast.store.database import Database

Result = TypeVar("Result")


class Journal:
    """Notes go into `batch`, and reach the disk at the next `commit` or `run`."""

    def __init__(self, database: Database) -> None:
        self.batch = Batch()
        self.failure: StoreError | None = None
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="freshcast-store")

    def commit(self) -> "asyncio.Future[None]":
        """Done when everything noted so far is committed."""
        return self.run(lambda database: None)

    def run(self, operation: Callable[[Database], Result]) -> "asyncio.Future[Result]":
        """Commit, and then run `operation`, which therefore sees all that was noted."""
        batch, self.batch = self.batch, Batch()
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._thread, self._write_then, batch, operation)

    def close(self) -> None:
        self._thread.shutdown()

    def _write_then(self, batch: Batch, operation: Callable[[Database], Result]) -> Result:
        # After one lost batch, later ones could record that a page is unchanged since a version
        # that was never stored.
        if self.failure:
            raise self.failure
        try:
            batch.write(self._database)
            return operation(self._database)
        except StoreError as error:
            self.failure = error
            raise

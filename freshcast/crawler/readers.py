"""Runs the reading of pages off the reactor."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from freshcast.pages.limits import OverLimitError
from freshcast.pages.listings import GZIP
from freshcast.records import Status
from freshcast.terminal import printable

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Args = ParamSpec("Args")

_LARGE_BYTES = 500_000


class UnreadableError(Exception):
    """The page gave nothing to work with. The message completes "Cannot read the page: …"."""

    def __init__(self, problem: str, status: Status = Status.UNREADABLE) -> None:
        super().__init__(problem)
        self.status = status


class Reader:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="freshcast-read")

    async def run(
        self, work: Callable[Args, Result], *args: Args.args, **kwargs: Args.kwargs
    ) -> Result:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, partial(work, *args, **kwargs))
        except OverLimitError as error:
            raise UnreadableError(str(error)) from error
        except Exception as error:
            # Parsers meet anything on the web, and one page must not stop the rest.
            logger.debug("Reading a page failed", exc_info=True)
            raise UnreadableError(f"it cannot be parsed ({printable(repr(error))})") from error

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


class Readers(Reader):
    """One thread, since more only fight over the interpreter, and another for huge pages."""

    def __init__(self) -> None:
        super().__init__()
        self.slow = Reader()

    def of(self, body: bytes) -> Reader:
        return self.slow if len(body) > _LARGE_BYTES or body.startswith(GZIP) else self

    def close(self) -> None:
        super().close()
        self.slow.close()

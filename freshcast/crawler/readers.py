"""Runs the reading of pages off the reactor."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from freshcast.pages.limits import OverLimitError
from freshcast.records import Status
from freshcast.terminal import printable

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Args = ParamSpec("Args")

# More than one, so that a huge page does not hold up the others; they share a core all the same.
_THREADS = 2


class UnreadableError(Exception):
    """The page gave nothing to work with. The message completes "Cannot read the page: …"."""

    def __init__(self, problem: str, status: Status = Status.UNREADABLE) -> None:
        super().__init__(problem)
        self.status = status


class Readers:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="freshcast-read")

    async def run(
        self, work: Callable[Args, Result], *args: Args.args, **kwargs: Args.kwargs
    ) -> Result:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._threads, partial(work, *args, **kwargs))
        except OverLimitError as error:
            raise UnreadableError(str(error)) from error
        except Exception as error:
            # Parsers meet anything on the web, and one page must not stop the rest.
            logger.debug("Reading a page failed", exc_info=True)
            raise UnreadableError(f"it cannot be parsed ({printable(repr(error))})") from error

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

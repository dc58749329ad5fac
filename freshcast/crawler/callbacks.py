"""A spider's callback as the crawl sees it: something to run on an answer, and what it gave."""

import asyncio
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from freshcast.records import Version

ROLE, QUALITY, CHANGE = "freshcast_role", "freshcast_quality", "freshcast_change"
"""Keys of `meta`."""


class Role(StrEnum):
    LISTING = "listing"
    STORY = "story"
    UNMANAGED = "unmanaged"


class Asked(NamedTuple):
    """A request that a spider made."""

    url: str
    """What its page is known by."""
    request: object
    """As JSON or, if it cannot be stored, itself."""
    role: Role | None = None
    quality: float | None = None
    depth: int = 0
    cue: str = ""
    """If this changes, the page may have."""


@dataclass(slots=True)
class Output:
    asked: list[Asked] = field(default_factory=list)
    has_items: bool = False
    has_raised: bool = False


class Callback:
    """The response waits until the crawl calls `run`, or ends without doing so."""

    def __init__(self, role: Role | None) -> None:
        self.role = role
        """What the spider marked the page as."""
        loop = asyncio.get_running_loop()
        self.version: Version | None = None
        self.output = Output()
        self.is_wanted: asyncio.Future[bool] = loop.create_future()
        self._finished: asyncio.Future[Output] = loop.create_future()

    def run(self, version: Version | None = None) -> "asyncio.Future[Output]":
        self.version = version
        self.is_wanted.set_result(True)
        return self._finished

    def skip(self, _ended: object = None) -> None:
        if not self.is_wanted.done():
            self.is_wanted.set_result(False)

    def finish(self) -> None:
        if not self._finished.done():
            self._finished.set_result(self.output)

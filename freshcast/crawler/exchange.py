"""One HTTP request, and what came of it."""

import asyncio
from dataclasses import dataclass, field
from http import HTTPStatus

from freshcast.planning.tasks import Grant

HOP = "freshcast_hop"
"""The key of a request's `Hop` in its `meta`."""

PERMANENT_REDIRECTS = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT)
REDIRECTS_KEEPING_METHOD = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_REDIRECTS = {
    *PERMANENT_REDIRECTS,
    *REDIRECTS_KEEPING_METHOD,
    HTTPStatus.FOUND,
    HTTPStatus.SEE_OTHER,
}


@dataclass(slots=True)
class Chain:
    """A URL and the redirects that led to it."""

    url: str
    redirects: list[tuple[str, int]] = field(default_factory=list)
    """Each URL that was passed, with the status that it gave."""
    location: str | None = None
    """The end of the chain's opening run of permanent redirects."""
    is_conditional: bool = False
    """Of the latest request."""
    replacement: object = None
    """The request that a downloader middleware wants sent in place of the latest."""
    replacements: int = 0


@dataclass(slots=True)
class Visit:
    """A task's progress towards its page."""

    page: Chain
    robots: Chain | None = None
    """Set while robots.txt is being fetched on the page's behalf."""

    @property
    def chain(self) -> Chain:
        return self.robots or self.page


@dataclass(slots=True, weakref_slot=True, kw_only=True, eq=False)
class Hop:
    grant: Grant
    chain: Chain
    visit: Visit
    url: str
    headers: dict[str, bytes]
    purpose: str
    booked_at: float | None = None
    has_left: bool = False
    """It has passed every downloader middleware that could have held it back."""
    deadline: asyncio.Timeout | None = None
    """Of its download, while that runs."""
    ended_at: float | None = None
    retry_after_s: float = 0.0
    """As the host answered, whatever the middlewares then made of that."""
    is_closed: bool = False
    """It has been answered or given up, and nothing more that comes of it counts."""

    @property
    def is_for_page(self) -> bool:
        return self.chain is self.visit.page


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """A response or, with status 0, the lack of a usable one."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    """With names in lower case."""
    body: bytes = b""
    problem: str = ""
    host_in_trouble: bool = False
    """The host failed or asked for mercy, as opposed to one page being unavailable."""
    retry_after_s: float = 0.0

    @property
    def is_redirect(self) -> bool:
        return self.status in _REDIRECTS and "location" in self.headers


class PrivateAddressError(Exception):
    """A public site pointed at a private address."""

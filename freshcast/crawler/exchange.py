"""One HTTP request, and what came of it."""

import asyncio
from dataclasses import dataclass, field

from freshcast.planning.tasks import Grant

HOP = "freshcast_hop"
"""The key of a request's `Hop` in its `meta`."""


@dataclass(slots=True)
class Chain:
    """A URL and the redirects that led to it."""

    url: str
    redirects: int = 0
    location: str | None = None
    """The end of the chain's opening run of permanent redirects."""
    is_conditional: bool = False
    """Of the latest request."""


@dataclass(slots=True)
class Visit:
    """A task's progress towards its page."""

    page: Chain
    robots: Chain | None = None
    """Set while robots.txt is being fetched on the page's behalf."""


@dataclass(slots=True, kw_only=True)
class Hop:
    grant: Grant
    visit: Visit
    url: str
    headers: dict[str, bytes]
    sent_at: float
    booked: "asyncio.Future[None]"
    """Done once the request is on record, so that no crash can forget it."""
    ended_at: float | None = None
    """When the download ended. Scrapy 2.16 runs the callback a tenth of a second later."""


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


class PrivateAddressError(Exception):
    """A public site pointed at a private address."""

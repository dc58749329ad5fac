"""The planner's answers."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    POLL = "poll"
    FETCH = "fetch"
    """The first reading of a story."""
    REVISIT = "revisit"


@dataclass(frozen=True, slots=True)
class Task:
    """One look at one page. Redirects and robots.txt can make it take several requests."""

    kind: Kind
    url: str
    site: str


@dataclass(frozen=True, slots=True)
class Grant:
    """Leave to send one request to `host` for `task`. It is paid for, and the host is held."""

    task: Task
    host: str

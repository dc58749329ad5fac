"""The planner's answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from freshcast.records import Story


class Kind(StrEnum):
    POLL = "poll"
    FETCH = "fetch"
    """The first reading of a story."""
    REVISIT = "revisit"


class Task(NamedTuple):
    """One look at one page. Redirects and robots.txt can make it take several requests."""

    kind: Kind
    url: str
    site: str

    @property
    def has_body(self) -> bool:
        """A spider's POST is known by its body too, so its address alone leads nowhere."""
        return "#" in self.url

    @classmethod
    def to_read(cls, story: Story) -> "Task":
        return cls(Kind.FETCH if story.changed_at is None else Kind.REVISIT, story.url, story.site)


@dataclass(frozen=True, slots=True)
class Grant:
    """Leave to send one request to `host` for `task`. It is paid for, and the host is held."""

    task: Task
    host: str

"""Where a crawl's sites come from: a site list, or a spider's start requests. Both can change."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from freshcast.config.sites import SiteList, files_in, read_sites
from freshcast.crawler.callbacks import Asked, Role
from freshcast.errors import ConfigError
from freshcast.records import Site
from freshcast.terminal import printable
from freshcast.urls import site_name_of

logger = logging.getLogger(__name__)

# Start requests are taken up together, when they pause for the first time or after the second.
_QUIET_S, _LONGEST_WAIT_S = 1.0, 10.0


class NamedSites:
    """`sites` is a new object after each edit to the list that can be used."""

    is_complete = True

    def __init__(self, given: object, site_list: SiteList | None = None) -> None:
        self._given = given
        self._files = [Path(name).expanduser() for name in files_in(given)]
        self._read_as = self._seen_as = self._stamps()
        site_list = site_list or read_sites(given)
        self.sites: Sequence[Site] = site_list.sites
        self._problems = site_list.problems
        for problem in site_list.problems:
            logger.warning("%s", problem)

    async def refresh(self) -> None:
        before, self._seen_as = self._seen_as, self._stamps()
        # A file that is still being written looks different each time.
        if self._seen_as != before or self._seen_as == self._read_as:
            return
        self._read_as = self._seen_as
        try:
            edited = await asyncio.to_thread(read_sites, self._given)
            known = set(map(_without_place, self._problems))
            # A row that is passed over would silently end the watch on its site.
            if new := [one for one in edited.problems if _without_place(one) not in known]:
                raise ConfigError(" ".join(new[:3]))
        except ConfigError as error:
            logger.warning(
                "The edited site list is not used, and the old one stays: %s",
                printable(str(error), 1000),
            )
            return
        self._problems = edited.problems
        if edited.sites != self.sites:
            logger.info("The site list has changed.")
            self.sites = edited.sites

    def _stamps(self) -> list[tuple[int, ...] | None]:
        return list(map(_stamp, self._files))


class StartRequests:
    """A site is the start requests for one host."""

    def __init__(self) -> None:
        self.sites: Sequence[Site] = ()
        self.asked: dict[str, Asked] = {}
        self._waiting: dict[str, Asked] = {}
        self._first_at = self._last_at = 0.0
        self._has_ended = False

    @property
    def is_complete(self) -> bool:
        return self._has_ended and not self._waiting

    def add(self, asked: Asked) -> None:
        if asked.url not in self.asked:
            self._last_at = time.monotonic()
            self._first_at = self._first_at if self._waiting else self._last_at
            self._waiting.setdefault(asked.url, asked)

    def end(self) -> None:
        self._has_ended, self._last_at = True, 0.0

    async def refresh(self) -> None:
        now = time.monotonic()
        is_due = now > min(self._last_at + _QUIET_S, self._first_at + _LONGEST_WAIT_S)
        if not (self._waiting and is_due):
            return
        self.asked, self._waiting = self.asked | self._waiting, {}
        listings: dict[str, list[str]] = {}
        for url, asked in self.asked.items():
            listings.setdefault(site_name_of(url), []).extend([url] * (asked.role != Role.STORY))
        self.sites = [Site(name, tuple(urls)) for name, urls in listings.items()]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _without_place(problem: str) -> str:
    return problem.partition(": ")[2]

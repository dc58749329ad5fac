"""Reads what came back, stores it, and tells the planner."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from freshcast.config.options import ChangeTest
from freshcast.crawler.exchange import Chain, Reply
from freshcast.crawler.journal import Journal
from freshcast.crawler.progress import Progress
from freshcast.forecasting.counts import spread_over_hours
from freshcast.pages import Article, compare, find_links, read_article
from freshcast.planning.planner import Planner
from freshcast.planning.tasks import Kind, Task
from freshcast.records import FetchHints, Site, Story, Tally, Version
from freshcast.store import links, pages, versions
from freshcast.terminal import printable
from freshcast.timeunits import format_duration
from freshcast.urls import is_on_site

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# More than one, so that a huge page does not hold up the others; they share a core all the same.
_READING_THREADS = 2
_NO_HINTS = FetchHints()


class _UnreadableError(Exception):
    """The page gave nothing to work with."""


class Recorder:
    def __init__(
        self,
        planner: Planner,
        journal: Journal,
        progress: Progress,
        *,
        sites: Sequence[Site],
        change_test: ChangeTest,
        listing_hints: Mapping[str, FetchHints],
        story_hints: Mapping[str, FetchHints],
    ) -> None:
        self._planner = planner
        self._journal = journal
        self._progress = progress
        self._sites = {site.name: site for site in sites}
        self._change_test = change_test
        self._listing_hints = dict(listing_hints)
        self._story_hints = dict(story_hints)
        self._readers = ThreadPoolExecutor(_READING_THREADS, thread_name_prefix="freshcast-read")

    def hints(self, task: Task) -> FetchHints:
        known = self._listing_hints if task.kind is Kind.POLL else self._story_hints
        return known.get(task.url, _NO_HINTS)

    def homes(self, site: str) -> list[str]:
        """A site's listings, both as they were named and where they last answered."""
        named = self._sites[site].listings
        return [*named, *(self._listing_hints[url].answered_url or url for url in named)]

    async def record(self, task: Task, chain: Chain, reply: Reply, now: float) -> Version | None:
        """Close `task` with the reply from the end of its redirects."""
        known = self.hints(task)
        hints = _updated_hints(known, chain, reply)
        if hints is None:
            self.record_failure(task, reply.problem, now, refused=not reply.host_in_trouble)
            return None
        is_same = hints.body_digest == known.body_digest and chain.url == known.answered_url
        if reply.status == HTTPStatus.NOT_MODIFIED:
            self._progress.count("not_modified")
        try:
            if task.kind is Kind.POLL:
                await self._record_poll(task, None if is_same else reply, hints, now)
                return None
            return await self._record_story(task, None if is_same else reply, hints, now)
        except _UnreadableError as error:
            self.record_failure(task, str(error), now, refused=True)
            return None

    def record_failure(self, task: Task, problem: str, now: float, *, refused: bool) -> None:
        self._progress.count("failures")
        if self.hints(task).location:  # the move may not have been permanent after all
            self._keep_hints(task, replace(self.hints(task), location=None))
        if task.kind is Kind.POLL:
            listing = self._planner.observe_poll_failure(task, now)
            self._journal.batch.listings[task.url] = listing
            wait = format_duration(listing.retry_at - now)
            logger.warning("Cannot poll %s: %s. Next try in %s or more.", task.url, problem, wait)
        else:
            story = self._planner.observe_story_failure(task, now, refused=refused)
            self._journal.batch.stories[task.url] = story
            level = logging.INFO if story.failures == 1 else logging.DEBUG
            logger.log(level, "Cannot read %s: %s.", task.url, problem)

    def record_forbidden(self, task: Task, until: float) -> None:
        self._progress.count("forbidden")
        if task.kind is Kind.POLL:
            # Not stored: every start should say why the site is silent.
            self._planner.postpone(task, until)
            logger.warning("robots.txt forbids %s, so it is not polled. Checking daily.", task.url)
        else:
            self._journal.batch.stories[task.url] = self._planner.observe_forbidden(task, until)

    def forget_retired(self) -> None:
        for story in self._planner.pop_retired():
            if self._planner.story(story.url) is None:
                self._story_hints.pop(story.url, None)
                if story.is_abandoned:
                    self._journal.batch.stories[story.url] = story

    def close(self) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)

    async def _record_poll(
        self, task: Task, changed: Reply | None, hints: FetchHints, now: float
    ) -> None:
        listing = self._planner.listing(task.url)
        found: list[tuple[Story, FetchHints]] = []
        listed = None
        if changed:
            self._report_move(task, hints)
            urls = [link.url for link in await self._read(find_links, changed, hints)]
            if not urls and listing.polled_at is None:
                logger.warning("No story links on %s. Does it need JavaScript?", task.url)
            since = self._planner.watched_since(task.url, now)
            # Committed before the planner hears of them, so that a crash loses no link.
            found = await self._journal.write(
                pages.record_links, listing, urls, now=now, unseen_at=since, site_names=self._sites
            )
            listed = [story for story, _ in found]
        by_hour, restated = self._planner.observe_poll(task, now, listed)
        self._journal.batch.stories.update((story.url, story) for story in restated)
        for story, story_hints in found:
            if self._planner.story(story.url):
                self._story_hints.setdefault(story.url, story_hints)
        self._progress.count("polls")
        self._progress.count("discovered", sum(s.first_seen_at == now for s in listed or ()))
        self._keep_hints(task, hints)
        self._journal.batch.listings[task.url] = self._planner.listing(task.url)
        if by_hour:
            self._journal.batch.count(task.site, by_hour)

    def _report_move(self, task: Task, hints: FetchHints) -> None:
        url = hints.answered_url
        if url and url != self.hints(task).answered_url and not is_on_site(url, task.url):
            logger.warning("%s redirects to another site, so %s is watched instead.", task.url, url)

    async def _record_story(
        self, task: Task, changed: Reply | None, hints: FetchHints, now: float
    ) -> Version | None:
        version = None
        if changed:
            article = await self._read(read_article, changed, hints)
            if article is None:
                raise _UnreadableError("it has no story text")
            # The store, not memory, says what the last version is: none can be stored twice.
            latest = await self._journal.read(versions.latest_version, task.url)
            version = await self._in_thread(partial(self._next_version, task, latest, article, now))
            if version and article.links:
                await self._record_in_text_links(task, article, now)

        batch, claimed_at = self._journal.batch, None
        if version:
            claimed_at = version.published_at if version.number == 1 else version.modified_at
        batch.stories[task.url] = self._planner.observe_story(
            task, now, changed=bool(version), claimed_at=claimed_at
        )
        self._keep_hints(task, hints)
        if version is None:
            return None
        batch.versions.append(version)
        if version.number > 1:
            since = version.unchanged_at or now
            batch.count(task.site, spread_over_hours(Tally(updates=1), since, now))
        await self._journal.commit()
        self._progress.announce(version)
        return version

    async def _record_in_text_links(self, task: Task, article: Article, now: float) -> None:
        """Before the version is stored: after a crash in between, both are simply done again."""
        added = await self._journal.write(links.record_story_links, task.url, article.links, now)
        for url, site in added:
            self._planner.observe_in_link(url, site)
            self._journal.batch.count(site, spread_over_hours(Tally(in_links=1), now, now))
            self._progress.count("links")

    def _next_version(
        self, task: Task, latest: Version | None, article: Article, now: float
    ) -> Version | None:
        similarity = None
        if latest:
            change = compare(Article(title=latest.title, text=latest.text), article)
            similarity = change.similarity
            is_update = similarity < 1
            if self._change_test is ChangeTest.TEXT:
                is_update = change.text_changed or change.title_changed
            if not is_update:
                return None
        story = self._planner.story(task.url)
        return Version(
            url=task.url,
            site=task.site,
            number=latest.number + 1 if latest else 1,
            title=article.title,
            text=article.text,
            similarity=similarity,
            published_at=article.published_at.timestamp() if article.published_at else None,
            fetched_at=now,
            modified_at=article.modified_at.timestamp() if article.modified_at else None,
            unchanged_at=story.checked_at if story else None,
        )

    async def _read(self, reader: Callable[..., Result], reply: Reply, hints: FetchHints) -> Result:
        content_type = reply.headers.get("content-type")
        try:
            return await self._in_thread(
                partial(reader, reply.body, hints.answered_url, content_type=content_type)
            )
        except Exception as error:
            # Parsers meet anything on the web, and one page must not stop the rest.
            logger.debug("Reading %s failed", hints.answered_url, exc_info=True)
            raise _UnreadableError(f"it cannot be parsed ({printable(repr(error))})") from error

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    def _keep_hints(self, task: Task, hints: FetchHints) -> None:
        if hints == self.hints(task):
            return
        if task.kind is Kind.POLL:
            self._listing_hints[task.url] = self._journal.batch.listing_hints[task.url] = hints
        else:
            self._story_hints[task.url] = self._journal.batch.story_hints[task.url] = hints


def _updated_hints(known: FetchHints, chain: Chain, reply: Reply) -> FetchHints | None:
    """The hints after a reply that gave or confirmed the page; None after any other."""
    etag, last_modified = (_validator(reply, name) for name in ("etag", "last-modified"))
    if reply.status == HTTPStatus.NOT_MODIFIED and known.answered_url == chain.url:
        return replace(
            known,
            location=chain.location,
            etag=etag or known.etag,
            last_modified=last_modified or known.last_modified,
        )
    if not HTTPStatus.OK <= reply.status < HTTPStatus.MULTIPLE_CHOICES:
        return None
    return FetchHints(
        location=chain.location,
        answered_url=chain.url,
        etag=etag,
        last_modified=last_modified,
        body_digest=hashlib.blake2b(reply.body, digest_size=16).hexdigest(),
    )


def _validator(reply: Reply, name: str) -> str | None:
    value = reply.headers.get(name, "")
    return value if 0 < len(value) <= 1000 and min(value) >= " " else None

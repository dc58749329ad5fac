"""Reads a story that has answered, stores what is new in it, and tells the planner."""

import asyncio
import logging
from collections import defaultdict
from dataclasses import replace

from cachetools import LRUCache

from freshcast.config.options import ChangeTest
from freshcast.crawler import copies, validators
from freshcast.crawler.desk import Answer, Desk
from freshcast.crawler.readers import UnreadableError
from freshcast.forecasting.counts import spread_over_hours
from freshcast.pages import Article, compare
from freshcast.pages.article import Reading, read_story
from freshcast.pages.barriers import Barrier
from freshcast.pages.bodies import is_of_body
from freshcast.pages.boilerplate import STORIES_REMEMBERED, Boilerplate
from freshcast.pages.change import content_digest
from freshcast.pages.diff import story_diff
from freshcast.pages.verdicts import Judge, Past, Verdict
from freshcast.planning.tasks import Kind
from freshcast.records import FetchHints, Sighting, Status, Story, Tally, Version
from freshcast.store import identities, links, sightings, versions
from freshcast.timeunits import epoch

logger = logging.getLogger(__name__)

_SITES_IN_MIND = 1000
_WITNESSES = 3
_DOUBT_INTERVALS = 4
_CUT_SHORT = "a teaser or a notice stands in its place"
_PROBLEMS = {
    Barrier.EMPTY: ("it has no story text", Status.UNREADABLE),
    Barrier.WALL: ("a consent or script wall stands before it", Status.UNREADABLE),
    Barrier.NOT_FOUND: ("it says that it was not found", Status.REMOVED),
}


class Visits:
    def __init__(self, desk: Desk, change_test: ChangeTest, *, merges_by_text: bool = True) -> None:
        self._desk, self._copies = desk, copies.Copies(desk, merges_by_text=merges_by_text)
        self._by_cosine = change_test is ChangeTest.COSINE
        # A site's stories are judged one at a time, so that two copies cannot both be the first.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._boilerplate: LRUCache[str, Boilerplate] = LRUCache(_SITES_IN_MIND)
        self._doubted: dict[str, str] = {}
        """The digest of what each story showed where its boilerplate had been."""
        self._warned_of_selector: set[str] = set()

    async def record(self, answer: Answer) -> None:
        reading = None if answer.has_same_bytes else await self._read(answer)
        if reading is None:
            if self._doubted.pop(answer.task.url, None) or self._story(answer).failures:
                await self._desk.journal.write(sightings.note_return, answer.task.url, answer.at)
            self._close(answer, answer.hints)
            return
        async with self._turns[answer.task.site]:
            is_first = answer.task.kind is Kind.FETCH
            version = await (
                self._first(answer, reading) if is_first else self._next(answer, reading)
            )
            if version:
                await self._publish(answer, reading.article, version)

    def forget(self, url: str) -> None:
        self._doubted.pop(url, None)

    async def _read(self, answer: Answer) -> Reading | None:
        """None if the story is as it was."""
        copies.check_destination(answer)
        site = self._desk.sites[answer.task.site]
        reading = await self._desk.readers.of(answer.reply.body).run(
            read_story,
            answer.reply.body,
            answer.chain.url,
            content_type=answer.reply.headers.get("content-type"),
            zone=site.zone,
            selector=site.selector,
            unless=None if copies.has_moved(answer) else answer.known.fingerprint,
        )
        if reading and reading.barrier in _PROBLEMS:
            raise UnreadableError(*_PROBLEMS[reading.barrier])
        if reading and reading.selector_failed and site.name not in self._warned_of_selector:
            self._warned_of_selector.add(site.name)
            logger.warning(
                "The selector of %s matches nothing on %s, so the text is found without it.",
                *(site.name, answer.chain.url),
            )
        return reading

    async def _first(self, answer: Answer, reading: Reading) -> Version | None:
        """The story's first version. Where there is none, the task has been closed."""
        desk, url = self._desk, answer.task.url
        if not (reading.article.text or is_of_body(reading.article.fingerprint)):
            raise UnreadableError("a paywall hides all of its text")
        is_stored, listed_date = await desk.journal.read(identities.listed_date, url)
        if not is_stored:  # merged while it was on its way
            desk.planner.abandon(answer.task)
            return None
        traits = await desk.readers.run(copies.traits_of, answer, reading)
        if await self._copies.merge_if_known(answer, reading, traits):
            return None
        await self._learn(answer, reading.article)
        version = self._version(answer, reading.article)
        desk.journal.batch.traits[url] = traits
        return replace(version, published_at=version.published_at or listed_date)

    async def _next(self, answer: Answer, reading: Reading) -> Version | None:
        """The same for a revisit."""
        desk, url, new = self._desk, answer.task.url, reading.article
        # The store, not memory, says what the last version is: none can be stored twice.
        stored = await desk.journal.read(versions.latest_versions, url, versions.VERSIONS_RECALLED)
        shown = await desk.journal.read(sightings.last_shown, url)
        past = await desk.readers.run(Past.of, stored, shown)
        await self._copies.check_not_replaced(answer, past.last_shown, new)
        boilerplate = await self._learn(answer, new)
        verdict = await desk.readers.run(
            Judge(boilerplate, self._by_cosine).verdict, past, reading, answer.known.fingerprint
        )
        seen = Sighting(
            url=url, seen_at=answer.at, status=Status.SHOWN, title=new.title, text=new.text
        )
        if verdict is Verdict.CUT_SHORT:
            cut = replace(seen, status=Status.UNREADABLE, detail=_CUT_SHORT)
            desk.journal.batch.sightings.append(cut)
            raise UnreadableError(_CUT_SHORT)
        if verdict is Verdict.DOUBTFUL and self._doubted.get(url) != content_digest(new.text):
            self._hold(answer, replace(seen, status=Status.DOUBTFUL), boilerplate)
            return None

        self._doubted.pop(url, None)
        traits = await desk.readers.run(copies.traits_of, answer, reading)
        desk.journal.batch.traits[url] = traits
        if verdict in (Verdict.EDITED, Verdict.DOUBTFUL):
            return await desk.readers.run(following, stored[0], self._version(answer, new))
        if verdict is Verdict.SAME:
            await desk.journal.write(sightings.note_return, url, answer.at)
        elif verdict is Verdict.READ_ANEW:
            anew = replace(seen, number=past.number_shown, detail="read by other rules")
            desk.journal.batch.sightings.append(anew)
        else:
            desk.journal.batch.sightings.append(
                replace(seen, number=verdict, title=None, text=None)
            )
            desk.progress.count("reverts")
        self._close(answer, replace(answer.hints, fingerprint=new.fingerprint))
        return None

    def _hold(self, answer: Answer, sighting: Sighting, boilerplate: Boilerplate) -> None:
        """Ask other stories first. The hints stay as they were, so the page is read again."""
        desk, task, now = self._desk, answer.task, answer.at
        is_first_doubt = task.url not in self._doubted
        self._doubted[task.url] = content_digest(sighting.text or "")
        desk.journal.batch.sightings.append(sighting)
        wait_s = _DOUBT_INTERVALS * desk.planner.rules.min_interval_s
        story = desk.planner.observe_doubt(task, now, now + wait_s if is_first_doubt else None)
        desk.journal.batch.stories[task.url] = story
        if is_first_doubt:
            witnesses = [url for url in boilerplate.latest_stories if url not in self._doubted]
            desk.planner.observe_hints(None, witnesses[:_WITNESSES], now)

    async def _learn(self, answer: Answer, article: Article) -> Boilerplate:
        desk, site = self._desk, answer.task.site
        if (known := self._boilerplate.get(site)) is None:
            past = await desk.journal.read(versions.boilerplate_of, site, STORIES_REMEMBERED)
            known = self._boilerplate[site] = await desk.readers.run(_recalled, *past)
        found = await desk.readers.run(known.learn, answer.task.url, article.text)
        desk.journal.batch.boilerplate += [(site, digest) for digest in found]
        return known

    def _version(self, answer: Answer, article: Article) -> Version:
        story = self._story(answer)
        was_misled = validators.may_have_hidden_change(answer.known, answer.chain)
        return Version(
            url=story.url,
            site=answer.task.site,
            number=1,
            title=article.title,
            text=article.text,
            similarity=None,
            published_at=epoch(article.published_at),
            fetched_at=answer.at,
            modified_at=epoch(article.modified_at),
            unchanged_at=(answer.known.read_at if was_misled else None) or story.checked_at,
            first_seen_at=story.first_seen_at,
        )

    async def _publish(self, answer: Answer, article: Article, version: Version) -> None:
        """The item comes after its version is stored, so that no item tells of a lost one."""
        await self._store(answer, article, version)
        answer.callback.run(version)

    async def _store(self, answer: Answer, article: Article, version: Version) -> None:
        desk, now = self._desk, answer.at
        if article.links:
            # Before the version is stored: after a crash in between, both are simply done again.
            added = await desk.journal.write(
                links.record_story_links, version.url, article.links, now
            )
            for url, site in added:
                desk.planner.observe_in_link(url, site)
                desk.journal.batch.count(site, spread_over_hours(Tally(in_links=1), now, now))
                desk.progress.count("links")
        hints = replace(answer.hints, fingerprint=article.fingerprint)
        self._close(answer, validators.after_change(answer.known, hints, answer.chain), version)
        desk.journal.batch.versions.append(version)
        if version.number > 1:
            edits = spread_over_hours(Tally(updates=1), version.unchanged_at or now, now)
            desk.journal.batch.count(version.site, edits)
        await desk.journal.commit()
        desk.progress.announce(version)

    def _close(self, answer: Answer, hints: FetchHints, version: Version | None = None) -> None:
        desk, task = self._desk, answer.task
        claimed_at = None
        if version:
            claimed_at = version.published_at if version.number == 1 else version.modified_at
        desk.journal.batch.stories[task.url] = desk.planner.observe_story(
            task, answer.at, changed=version is not None, claimed_at=claimed_at
        )
        if desk.hints(task).address == hints.address:  # or else it moved while this was read
            desk.keep_hints(task, hints)

    def _story(self, answer: Answer) -> Story:
        story = self._desk.planner.story(answer.task.url)
        assert story is not None, "a story stays live while its task is open"
        return story


def following(latest: Version, version: Version) -> Version:
    old, new = (Article(title=one.title, text=one.text) for one in (latest, version))
    return replace(
        version,
        number=latest.number + 1,
        published_at=version.published_at or latest.published_at,
        similarity=compare(old, new).similarity,
        diff=story_diff(old, new, version.url),
    )


def _recalled(known: list[str], latest: list[Version]) -> Boilerplate:
    boilerplate = Boilerplate(known)
    for version in latest:
        boilerplate.learn(version.url, version.text)
    return boilerplate

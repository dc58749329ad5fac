"""Recognises a story that is already known under another address."""

import re

from freshcast.crawler.desk import Answer, Desk
from freshcast.crawler.readers import UnreadableError
from freshcast.pages.article import Article, Reading
from freshcast.pages.identity import Candidate, clues_to, is_another_story, is_one_story
from freshcast.pages.link_shapes import shape_of
from freshcast.pages.verdicts import as_now_read
from freshcast.planning.tasks import Kind, Task
from freshcast.records import FetchHints, Status
from freshcast.store import identities, pages, versions
from freshcast.store.identities import Known, Traits
from freshcast.story_keys import story_key, without_amp
from freshcast.timeunits import epoch
from freshcast.urls import after_host

_FORM_OR_NOTICE = re.compile(
    r"(?:^|/)(?:log-?in|sign-?in|register|subscribe|abo|search|consent|paywall|captcha|error"
    r"|not-?found)(?:\.\w+|/)?$",
    re.I,
)


def traits_of(answer: Answer, reading: Reading) -> Traits:
    address = answer.task.url if answer.task.has_body else answer.chain.url
    return Traits(address, reading.canonical, clues_to(_candidate(answer, reading)))


def has_moved(answer: Answer) -> bool:
    """Whether redirects led somewhere else than last time."""
    return story_key(answer.chain.url) != story_key(answer.known.answered_url or answer.task.url)


def check_destination(answer: Answer) -> None:
    """Many sites send a story that is gone to their front page, or to a form."""
    path, _, query = after_host(answer.chain.url).partition("?")
    is_front_page = not path and shape_of(path, query) is None
    if has_moved(answer) and (is_front_page or _FORM_OR_NOTICE.search(path)):
        status = Status.REMOVED if is_front_page else Status.UNREADABLE
        raise UnreadableError(f"it redirects to {answer.chain.url}, which is no story", status)


class Copies:
    def __init__(self, desk: Desk, *, merges_by_text: bool) -> None:
        self._desk, self._merges_by_text = desk, merges_by_text

    async def check_not_replaced(self, answer: Answer, last: Article, new: Article) -> None:
        """A story that has been read keeps its own record, wherever its address now leads."""
        if not has_moved(answer):
            return
        owner = await self._other_owner(answer)
        if (owner and owner.is_read) or await self._desk.readers.run(is_another_story, last, new):
            raise UnreadableError(
                f"it redirects to another story, {answer.chain.url}", Status.REMOVED
            )

    async def merge_if_known(self, answer: Answer, reading: Reading, traits: Traits) -> bool:
        """Close the task of a first reading, if it shows a story that is known."""
        desk, new = self._desk, _candidate(answer, reading)
        if owner := await self._other_owner(answer):
            await self._merge(answer, owner, traits)
            return True
        if not self._merges_by_text:
            return False
        for known in await desk.journal.read(identities.candidates, answer.task.site, traits):
            latest = await desk.journal.read(
                versions.latest_to_compare, known.url, new.article.text, traits.clues
            )
            article = await desk.readers.run(as_now_read, latest.title, latest.text)
            old = Candidate(
                known.answered_url or known.url,
                article,
                known.canonical,
                latest.published_at,
                known.is_listed,
            )
            if await desk.readers.run(is_one_story, new, old):
                await self._merge(answer, known, traits)
                self._follow_new_slug(answer, known, new, old)
                return True
        return False

    async def _other_owner(self, answer: Answer) -> Known | None:
        if answer.task.has_body or not has_moved(answer):
            return None
        owner = await self._desk.journal.read(identities.owner, answer.chain.url)
        return owner if owner and owner.url != answer.task.url else None

    async def _merge(self, answer: Answer, into: Known, traits: Traits) -> None:
        desk, task = self._desk, answer.task
        copies = await desk.journal.write(identities.merge, task.url, into.url, traits.answered_url)
        original, hints = await desk.journal.read(pages.story_at, into.url)
        for site, by_hour in desk.planner.observe_copies(task, answer.at, copies, original):
            desk.journal.batch.count(site, by_hour)
        desk.take_hints([(original, hints)])
        desk.progress.count("aliases", len(copies))

    def _follow_new_slug(
        self, answer: Answer, known: Known, new: Candidate, old: Candidate
    ) -> None:
        """The old address may be stale or gone. An AMP copy differs only by its layout."""
        desk, key = self._desk, story_key(new.url)
        is_amp = key != without_amp(key) or without_amp(story_key(old.url)) == key
        is_same = (new.article.title, new.article.text) == (old.article.title, old.article.text)
        if is_amp or (known.is_listed and new.article.title == old.article.title):
            return
        if story := desk.planner.story(known.url):
            task = Task(Kind.REVISIT, story.url, story.site)
            before = desk.hints(task)
            moved = FetchHints(
                address=new.url,
                answered_url=new.url,
                fingerprint=before.fingerprint,
                may_leave_site=before.may_leave_site or answer.hints.may_leave_site,
            )
            desk.keep_hints(task, moved)
            desk.planner.observe_move(story.url, answer.at, may_have_changed=not is_same)


def _candidate(answer: Answer, reading: Reading) -> Candidate:
    return Candidate(
        answer.chain.url, reading.article, reading.canonical, epoch(reading.article.published_at)
    )

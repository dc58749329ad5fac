"""Runs the spider's own callback on each story that is new or has changed."""

from dataclasses import replace

from freshcast.config.options import ChangeTest
from freshcast.crawler import copies
from freshcast.crawler.callbacks import Role
from freshcast.crawler.desk import Answer, Desk
from freshcast.crawler.hosted_polls import HostedPolls, run_callback
from freshcast.crawler.readers import UnreadableError
from freshcast.crawler.visits import Visits, following
from freshcast.pages.article import Article, Reading
from freshcast.pages.bodies import is_of_body, is_page, read_body
from freshcast.planning.tasks import Kind
from freshcast.records import Version
from freshcast.store import versions


class HostedVisits(Visits):
    def __init__(self, desk: Desk, change_test: ChangeTest, polls: HostedPolls) -> None:
        # Two pages with one text may still give the spider different items.
        super().__init__(desk, change_test, merges_by_text=False)
        self._polls = polls

    async def record(self, answer: Answer) -> None:
        role = answer.callback.role
        is_listing = role is Role.LISTING and bool(answer.reply.body)
        if role is None and answer.task.kind is Kind.FETCH:
            is_listing = bool(await self._polls.syndicated(answer))
        if is_listing:
            await self._polls.take_on(answer, await run_callback(answer))
        else:
            await super().record(answer)

    async def _read(self, answer: Answer) -> Reading | None:
        """A page with no story text is taken whole. One that had some has only hidden it."""
        copies.check_destination(answer)
        body, content_type = answer.reply.body, answer.reply.headers.get("content-type")
        had_text = answer.task.kind is Kind.REVISIT and not is_of_body(answer.known.fingerprint)
        if had_text or is_page(body, content_type):
            try:
                reading = await super()._read(answer)
                if had_text or reading is None or reading.article.text:
                    return reading
            except UnreadableError:
                if had_text:
                    raise
        article = await self._desk.readers.run(read_body, body, content_type)
        return None if article.fingerprint == answer.known.fingerprint else Reading(article=article)

    async def _next(self, answer: Answer, reading: Reading) -> Version | None:
        desk, new = self._desk, reading.article
        if not (is_of_body(answer.known.fingerprint) or is_of_body(new.fingerprint)):
            return await super()._next(answer, reading)
        [latest] = await desk.journal.read(versions.latest_versions, answer.task.url, 1)
        return await desk.readers.run(following, latest, self._version(answer, new))

    async def _publish(self, answer: Answer, article: Article, version: Version) -> None:
        """The callback comes first: after a crash in between, it runs again rather than never."""
        output = await run_callback(answer, version)
        is_story = answer.callback.role or output.has_items or answer.known.has_given_items
        if output.asked and not (is_story or output.has_raised):
            await self._polls.take_on(answer, output)
            return
        await self._polls.add_unlisted(answer.task, output.asked, answer.at)
        hints = replace(answer.hints, has_given_items=bool(is_story))
        await self._store(replace(answer, hints=hints), article, version)

"""What the recording of polls and of visits share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from freshcast.crawler.callbacks import Callback
from freshcast.crawler.exchange import Chain, Reply
from freshcast.crawler.journal import Journal
from freshcast.crawler.progress import Progress
from freshcast.crawler.readers import Readers
from freshcast.planning.planner import Planner
from freshcast.planning.tasks import Kind, Task
from freshcast.records import FetchHints, Site, Story
from freshcast.store.packed_hints import PackedHints

_NO_HINTS = FetchHints()


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A reply that gave or confirmed a task's page."""

    task: Task
    chain: Chain
    reply: Reply
    callback: Callback
    at: float
    known: FetchHints
    """From the answer before."""
    hints: FetchHints

    @property
    def has_same_bytes(self) -> bool:
        is_same_page = self.chain.url == self.known.answered_url
        return is_same_page and self.hints.body_digest == self.known.body_digest


@dataclass(frozen=True, kw_only=True)
class Desk:
    spider: str
    clock: Callable[[], float]
    planner: Planner
    journal: Journal
    progress: Progress
    sites: Mapping[str, Site]
    listing_hints: dict[str, FetchHints]
    story_hints: PackedHints
    requests: dict[str, object] | None
    """How a project's own spider asked for each live page; None for the news spider."""
    readers: Readers = field(default_factory=Readers)

    def hints(self, task: Task) -> FetchHints:
        known = self.listing_hints if task.kind is Kind.POLL else self.story_hints
        return known.get(task.url, _NO_HINTS)

    def take_hints(self, stored: Iterable[tuple[Story, FetchHints]]) -> None:
        """For stories from the store, of which some may just have become live."""
        for story, hints in stored:
            if self.planner.story(story.url):
                self.story_hints.setdefault(story.url, hints)

    def forget_request(self, url: str) -> None:
        """Unless its page is still followed."""
        if self.requests and not (url in self.listing_hints or self.planner.story(url)):
            self.requests.pop(url, None)

    def keep_hints(self, task: Task, hints: FetchHints) -> None:
        if hints == self.hints(task):
            return
        if task.kind is Kind.POLL:
            self.listing_hints[task.url] = self.journal.batch.listing_hints[task.url] = hints
        else:
            self.story_hints[task.url] = self.journal.batch.story_hints[task.url] = hints

    def note_revisions(self) -> None:
        """Store the records that the planner has changed on its own account."""
        batch = self.journal.batch
        for record in self.planner.pop_revised():
            if isinstance(record, Story):
                batch.stories[record.url] = self.planner.story(record.url) or record
                continue
            batch.listings[record.url] = record
            if not record.is_active:  # when it is next polled, all of it must be read
                self.listing_hints[record.url] = batch.listing_hints[record.url] = _NO_HINTS

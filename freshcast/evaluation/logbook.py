"""What a replayed crawl remembers of one site, in place of the database."""

from freshcast.evaluation import history
from freshcast.evaluation.trace import Source
from freshcast.forecasting.site_fitting import HISTORY_HOURS, SitePast
from freshcast.records import Edit, Life, Story


class Logbook:
    def __init__(self, source: Source) -> None:
        """`source` is the history that was imported."""
        pages = history.covered_pages(source)
        self.source = source
        self.tallies = history.hourly_tallies(source, pages)
        self.stories: dict[str, Story] = {}
        self.imported = {page.name: page for page in source.pages}
        self._lives = [history.life_of(page, source.end) for page in pages]
        self._readings: dict[str, tuple[float, list[Edit]]] = {}

    def note_version(self, before: Story, now: float, claimed_at: float) -> None:
        if before.checked_at is None:
            self._readings[before.url] = (now, [])
        elif reading := self._readings.get(before.url):
            reading[1].append(Edit.claiming(claimed_at, before.checked_at, now))

    def past(self, now: float) -> SitePast:
        tallies = dict(sorted(self.tallies.items())[-HISTORY_HOURS:])
        since = min(tallies, default=now)
        found = (story for story in self.stories.values() if story.first_seen_at >= since)
        return SitePast.of(
            self.source.name,
            self.source.timezone,
            now,
            tallies,
            imported=[life for life in self._lives if life.born_at >= since],
            crawled=[(story, self._life(story)) for story in found],
        )

    def _life(self, story: Story) -> Life | None:
        reading = self._readings.get(story.url)
        return reading and Life.of(story, *reading)

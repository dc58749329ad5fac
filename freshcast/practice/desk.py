"""One made-up site: its rhythm, and the stories that it publishes and edits as time passes."""

import math
import random
from dataclasses import dataclass

from freshcast.timeunits import DAY, HOUR

EDITED_SHARE = 0.5
FRONT_PAGE_LENGTH = 10
_BACKLOG = 4
_ARCHIVE_LENGTH = 1000

_ACTORS = ("Council", "Port authority", "Hospital board", "Rail operator", "School trust", "Museum")
_ACTIONS = ("approves", "delays", "reviews", "expands", "rejects", "unveils")
_PROJECTS = ("flood barrier", "night service", "solar roof", "footbridge", "library", "cycle lane")
_PLACES = ("the old town", "the north quay", "the market square", "the east bank", "the hill road")


@dataclass(frozen=True, slots=True)
class Rhythm:
    name: str
    stories_per_hour: float
    peak_hour: int
    weekend_share: float

    def stories_in_hour(self, moment: float) -> float:
        daily = 1 + 0.5 * math.cos(2 * math.pi * (moment - self.peak_hour * HOUR) / DAY)
        is_weekend = moment // DAY % 7 in (2, 3)  # the epoch was a Thursday
        return self.stories_per_hour * daily * (self.weekend_share if is_weekend else 1)


RHYTHMS = (
    Rhythm("practice-wire", stories_per_hour=700, peak_hour=14, weekend_share=0.9),
    Rhythm("practice-morning-post", stories_per_hour=200, peak_hour=7, weekend_share=0.6),
    Rhythm("practice-evening-review", stories_per_hour=40, peak_hour=19, weekend_share=0.3),
)


@dataclass(frozen=True, slots=True)
class PracticeStory:
    number: int
    published_at: float
    edited_at: float
    headline: str
    cost: int

    def paragraphs(self, now: float) -> list[str]:
        is_edited = now >= self.edited_at
        return [
            f"{self.headline}, according to papers that were made public today.",
            f"The work is expected to cost {self.cost + is_edited} million and to take two years, "
            "most of it spent on surveys, permits and the choice of a contractor.",
            "Residents can comment on the plan until the end of next month, and a public meeting "
            "will be held before the final decision is taken.",
            *["Correction: an earlier version of this story understated the cost."] * is_edited,
        ]


class Desk:
    def __init__(self, rhythm: Rhythm, opened_at: float) -> None:
        self.rhythm = rhythm
        self._random = random.Random(rhythm.name)
        self._stories: dict[int, PracticeStory] = {}
        self._count = 0
        # The first edits and the first new story come early, so that a first run shows both.
        for place in range(_BACKLOG):
            edited_at = opened_at + 3 + place if place % 2 == 0 else math.inf
            self._publish(opened_at - 60 * (_BACKLOG - place), edited_at)
        self._next_at = opened_at + HOUR / rhythm.stories_per_hour

    def front_page(self, now: float) -> list[PracticeStory]:
        while self._next_at <= now:
            at = self._next_at
            is_edited = self._random.random() < EDITED_SHARE
            self._publish(at, at + self._random.uniform(5, 40) if is_edited else math.inf)
            self._next_at += self._random.expovariate(self.rhythm.stories_in_hour(at) / HOUR)
        return list(reversed(self._stories.values()))[:FRONT_PAGE_LENGTH]

    def story(self, number: int) -> PracticeStory | None:
        return self._stories.get(number)

    def _publish(self, published_at: float, edited_at: float) -> None:
        pick = self._random.choice
        headline = f"{pick(_ACTORS)} {pick(_ACTIONS)} {pick(_PROJECTS)} plan for {pick(_PLACES)}"
        self._count += 1
        cost = self._random.randint(2, 90)
        story = PracticeStory(self._count, published_at, edited_at, headline, cost)
        self._stories[self._count] = story
        self._stories.pop(self._count - _ARCHIVE_LENGTH, None)

"""The practice sites, a throw-away database that holds their history, and settings to suit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from freshcast.practice.desk import EDITED_SHARE, RHYTHMS, Rhythm
from freshcast.practice.server import serve
from freshcast.records import Site, Tally
from freshcast.store import history
from freshcast.store.database import Database
from freshcast.store.sites import register
from freshcast.timeunits import HOUR, WEEK, start_of

SETTINGS = {
    "FRESHCAST_BUDGET": "300/minute",
    "FRESHCAST_INTERVAL": "3s",
    "FRESHCAST_MIN_INTERVAL": "1s",
    "FRESHCAST_HOST_DELAY": "0.05s",
    "FRESHCAST_TAU": "2min",
}
_HISTORY_S = 3 * WEEK


@dataclass(frozen=True, slots=True)
class Newsroom:
    sites: list[Site]
    database: Path


@contextmanager
def open_newsroom(now: float) -> Iterator[Newsroom]:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="freshcast-practice-"))
        sites = [Site(rhythm.name, (stack.enter_context(serve(rhythm)),)) for rhythm in RHYTHMS]
        path = Path(folder, "practice.db")
        with Database(str(path), for_crawl=True) as database, database.writing() as connection:
            register(connection, sites)
            for rhythm in RHYTHMS:
                history.add_counts(connection, rhythm.name, _past_counts(rhythm, now))
        yield Newsroom(sites, path)


def _past_counts(rhythm: Rhythm, now: float) -> dict[int, Tally]:
    generator = np.random.default_rng(rhythm.peak_hour)
    counts = {}
    for hour in range(start_of(now - _HISTORY_S, HOUR), start_of(now, HOUR), HOUR):
        stories = generator.poisson(rhythm.stories_in_hour(hour + HOUR / 2))
        edits = generator.binomial(stories, EDITED_SHARE)
        counts[hour] = Tally(new_pages=float(stories), updates=float(edits), observed_s=HOUR)
    return counts

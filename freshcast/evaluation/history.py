"""A trace's source as the records that a crawl would have kept, had it seen everything."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from freshcast.evaluation.trace import LISTED_WITHOUT_UNLIST_S, Page, Source
from freshcast.mediamodel.attention import LONGEST_STAY_S
from freshcast.records import Life, Tally
from freshcast.timeunits import HOUR, start_of


def covered_pages(source: Source) -> list[Page]:
    return [page for page in source.pages if source.start <= page.published_at < source.end]


def hourly_tallies(source: Source, pages: Sequence[Page]) -> dict[int, Tally]:
    hours = range(start_of(source.start, HOUR), math.ceil(source.end), HOUR)
    edges = np.clip([*hours, hours.stop + HOUR], source.start, source.end)
    new = Counter(start_of(page.published_at, HOUR) for page in pages)
    updates = Counter(start_of(at, HOUR) for page in pages for at in page.updates)
    stays = [(p.published_at, min(p.unlisted_at, p.published_at + LONGEST_STAY_S)) for p in pages]
    ends = Counter(start_of(end, HOUR) for start, end in stays if end < start + LONGEST_STAY_S)

    # Time listed up to an edge is the time since every arrival, less that since every departure.
    listed_s = np.zeros(len(edges))
    for sign, moments in zip((1, -1), np.sort(np.array(stays).reshape(-1, 2).T), strict=True):
        passed = moments.searchsorted(edges)
        sums = np.append(0, np.cumsum(moments - source.start))
        listed_s += sign * (passed * (edges - source.start) - sums[passed])
    spans = zip(hours, np.diff(edges).tolist(), np.diff(listed_s).tolist(), strict=True)
    return {
        hour: Tally(new[hour], updates[hour], observed_s, max(0.0, listed), ends[hour])
        for hour, observed_s, listed in spans
        if observed_s > 0
    }


def life_of(page: Page, until: float) -> Life:
    updates = [at for at in page.updates if at < until]
    followed_until = max(page.published_at + LISTED_WITHOUT_UNLIST_S, page.unlisted_at, *updates)
    unlisted_at = page.unlisted_at if page.unlisted_at < until else math.inf
    return Life.seen_whole(page.published_at, min(until, followed_until), unlisted_at, updates)

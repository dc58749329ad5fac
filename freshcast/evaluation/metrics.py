"""Scores a fetch log against the trace. See docs/evaluation.md for the definitions."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from freshcast.arrays import Floats
from freshcast.evaluation.trace import Page
from freshcast.evaluation.trial import Trial
from freshcast.evaluation.web import Request
from freshcast.timeunits import DAY, HOUR

_TAU_S = 6 * HOUR
_RESAMPLES = 400
_COVERAGE = 0.95


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """One entry for each scored page, in order of delay."""

    delay_s: Floats
    source: Floats
    day: Floats
    missed: Floats
    attention: Floats
    fresh: Floats
    edits: Floats
    edits_seen: Floats

    @classmethod
    def of(cls, trial: Trial, log: Sequence[Request]) -> Self:
        fetches = defaultdict(list)
        for at, source_name, page_name in log:
            fetches[source_name, page_name].append(at)
        rows = [
            _score(page, fetches.get((source.name, page.name), []), number, trial)
            for number, source in enumerate(trial.sources)
            for page in source.pages
            if trial.scores(page.published_at)
        ]
        return cls(*np.array(sorted(rows), dtype=np.float64).reshape(-1, len(fields(cls))).T)

    def metrics(self, counts: Floats | None = None) -> dict[str, float]:
        """`counts` says how many times each page is counted; by default once."""
        counts = np.ones_like(self.delay_s) if counts is None else counts
        ranks = np.cumsum(counts)
        pages, edits, attention = float(ranks[-1]), counts @ self.edits, counts @ self.attention

        def ranked(rank: float) -> float:
            return float(self.delay_s[ranks.searchsorted(math.ceil(rank))])

        return {
            "pages": round(pages),
            "missed": int(counts @ self.missed),
            "mean_delay_s": float(counts @ self.delay_s / pages),
            "median_delay_s": (ranked(pages / 2) + ranked((pages + 1) / 2)) / 2,
            "p95_delay_s": ranked(0.95 * pages),
            "staleness": float(1 - counts @ self.fresh / attention) if attention else 0.0,
            "edits_seen": float(counts @ self.edits_seen / edits) if edits else 0.0,
        }

    def of_source(self, number: int) -> dict[str, float] | None:
        counts = (self.source == number).astype(np.float64)
        return self.metrics(counts) if counts.any() else None

    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% bootstrap intervals. Whole days are drawn, since a day's pages share their luck."""
        days, of_page = np.unique(self.day, return_inverse=True)
        if len(days) < 2:
            return {}
        draws = np.random.default_rng(0).multinomial(
            len(days), np.full(len(days), 1 / len(days)), _RESAMPLES
        )
        samples = [self.metrics(counts[of_page].astype(np.float64)) for counts in draws]
        tails = [(1 - _COVERAGE) / 2, (1 + _COVERAGE) / 2]
        return {
            name: tuple(np.quantile([sample[name] for sample in samples], tails).tolist())
            for name in samples[0]
            if name != "pages"
        }


def _score(page: Page, fetches: list[float], source: int, trial: Trial) -> tuple[float, ...]:
    def attention_after(moment: float) -> float:
        return page.quality * math.exp((page.published_at - moment) / _TAU_S)

    end = trial.end
    changes = [page.published_at, *(at for at in page.updates if at < end)]
    fresh, edits_seen = 0.0, 0
    for appeared, replaced in zip(changes, [*changes[1:], end], strict=True):
        first = bisect_left(fetches, appeared)
        if first < len(fetches) and fetches[first] < replaced:
            fresh += attention_after(fetches[first]) - attention_after(replaced)
            edits_seen += first > 0
    return (
        (fetches[0] if fetches else end) - page.published_at,
        source,
        (page.published_at - trial.start) // DAY,
        not fetches,
        page.quality - attention_after(end),
        fresh,
        len(changes) - 1,
        edits_seen,
    )

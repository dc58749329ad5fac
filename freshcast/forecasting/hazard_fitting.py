"""Learns a site's edit hazard from the lives of its stories.

Each life is cut into short pieces in which every factor is constant. The factors are then fitted
in turn, as a Poisson regression with a gamma prior on each, until they agree.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from freshcast.arrays import Floats, Integers
from freshcast.forecasting.hazard import EDIT_COUNTS, SPANS_S, EditHazard, edit_class, span_class
from freshcast.forecasting.localtime import HOURS_A_DAY, seconds_of_week
from freshcast.forecasting.profiles import correction
from freshcast.forecasting.ticks import into_minute_of_next_tick
from freshcast.records import DEFAULT_TAU_S, Life, Tally
from freshcast.timeunits import DAY, HOUR, MINUTE

_LEAST_STORIES = 20
# Each factor starts from this many imagined edits, so that none is ever zero.
_PRIOR_EDITS = 3.0
_ROUNDS = 30
_CUTS_S = np.concatenate(
    [[0], SPANS_S[SPANS_S < HOUR] * np.sqrt(2), np.arange(2 * HOUR, 2 * DAY, 2 * HOUR), [4 * DAY]]
)
_SHAPE = (len(SPANS_S), len(SPANS_S) + 1, len(EDIT_COUNTS) + 1, 2, HOURS_A_DAY)

_Spell = tuple[float, float, bool, float, float, int, bool]


def fit_hazard(lives: Sequence[Life], timezone: str) -> EditHazard | None:
    """None until enough stories have been watched."""
    watched = [life for life in lives if life.watched_until > life.watched_from]
    if len(watched) < _LEAST_STORIES:
        return None
    classes, seconds, edits = _table(watched, timezone)
    prior = EditHazard.assumed(Tally(), DEFAULT_TAU_S)
    # Class 0 of the middle three is the reference: never edited, and listed.
    bases = (
        prior.by_age,
        np.append(1, prior.by_quiet),
        np.append(1, prior.by_edits),
        np.array([1, prior.unlisted]),
        prior.by_hour,
    )
    expected = seconds * np.prod([b[c] for b, c in zip(bases, classes, strict=True)], axis=0)
    level, factors = 1.0, [np.ones(len(base)) for base in bases]
    for _ in range(_ROUNDS):
        change = (edits.sum() + 1) / (expected.sum() / level + 1) / level
        level, expected = level * change, expected * change
        for place, of_cell in enumerate(classes):
            old = factors[place]
            seen, due = (np.bincount(of_cell, v, len(old)) for v in (edits, expected))
            factors[place] = (seen + _PRIOR_EDITS) / (due / old + _PRIOR_EDITS)
            if place in (1, 2, 3):
                factors[place][0] = 1
            expected = expected * (factors[place] / old)[of_cell]
    age, quiet, count, listing, hour = (b * f for b, f in zip(bases, factors, strict=True))
    return EditHazard(
        by_age=level * age,
        by_quiet=quiet[1:],
        by_edits=count[1:],
        unlisted=float(listing[1]),
        by_hour=hour,
        by_minute=_minute_shape(watched),
        timezone=timezone,
    )


def _spells(life: Life) -> Iterator[_Spell]:
    """The watched stretches between a story's changes, split where it was unlisted.

    Each has its start and end, whether an edit ends it, the story's birth, its last change, its
    edits so far, and whether it is unlisted.
    """
    start, changed_at = life.watched_from, life.born_at
    for count, edit in enumerate([*life.edits, None]):
        # A look dates only the last edit in its gap. The first, which ends this stretch, is
        # expected as long after the gap's start as the last came before its end.
        end = edit.missed_at + edit.found_at - edit.at if edit else life.watched_until
        if start < life.unlisted_at < end:
            yield start, life.unlisted_at, False, life.born_at, changed_at, count, False
            start = life.unlisted_at
        yield start, end, bool(edit), life.born_at, changed_at, count, start >= life.unlisted_at
        if edit:
            start, changed_at = edit.found_at, edit.at


def _table(lives: Sequence[Life], timezone: str) -> tuple[tuple[Integers, ...], Floats, Floats]:
    """The combinations of classes that occur, with the time watched and the edits seen in each."""
    spells = np.array([spell for life in lives for spell in _spells(life)], dtype=np.float64)
    start, end, is_edit, born_at, changed_at, count, is_unlisted = spells.T
    cuts = changed_at[:, np.newaxis] + _CUTS_S
    spell, piece = np.nonzero(
        (cuts[:, 1:] > start[:, np.newaxis]) & (cuts[:, :-1] <= end[:, np.newaxis])
    )
    opens, closes = np.maximum(cuts[spell, piece], start[spell]), cuts[spell, piece + 1]
    middle = (opens + closes) / 2
    classes = (
        span_class(middle - born_at[spell]),
        (span_class(middle - changed_at[spell]) + 1) * (count[spell] > 0),
        edit_class(count[spell]),
        is_unlisted[spell].astype(np.int64),
        (seconds_of_week(middle, timezone) % DAY // HOUR).astype(np.int64),
    )
    cells, of_piece = np.unique(np.ravel_multi_index(classes, _SHAPE), return_inverse=True)
    seconds = np.bincount(of_piece, np.maximum(0, np.minimum(closes, end[spell]) - opens))
    edits = np.bincount(of_piece, is_edit[spell] * (end[spell] < closes))
    return np.unravel_index(cells, _SHAPE), seconds.astype(np.float64), edits.astype(np.float64)


def _minute_shape(lives: Sequence[Life]) -> Floats:
    # An undated edit would only teach the times of our own visits.
    times = np.array([edit.at for life in lives for edit in life.edits if edit.dated_at])
    minutes = (into_minute_of_next_tick(times) % HOUR // MINUTE).astype(np.int64)
    expected = np.full(60, len(times) / 60)
    shape = correction(np.bincount(minutes, minlength=60).astype(np.float64), expected, expected)
    return shape / float(shape.mean())

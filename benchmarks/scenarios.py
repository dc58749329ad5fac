"""Generated traces in which the history misleads: breaking news, and a changed schedule."""

from collections.abc import Callable

import numpy as np

from freshcast.arrays import Floats
from freshcast.evaluation.trace import Event, EventKind, Source
from freshcast.evaluation.trial import Trial
from freshcast.forecasting.simulation import MONDAY
from freshcast.planning.budget import Budget
from freshcast.timeunits import DAY, HOUR, MINUTE

SUBJECT = 0
"""The number of the source to which it happens."""

_STORIES_A_DAY = (60, 120, 30, 15)
_BUDGET = Budget(700, "day")
_SCHEDULED_SHARE = 0.3

Rate = Callable[[Floats, Floats], Floats]
"""From each minute's time since the replay's start, and its usual rate, to its rate."""


def burst_hours(ahead_s: Floats) -> np.typing.NDArray[np.bool_]:
    """Two hours on every third day, at a different time each."""
    day, hour = np.divmod(ahead_s / HOUR, 24)
    first_hour = (7 * day + 3) % 22
    return np.array((day >= 0) & (day % 3 == 1) & ((hour - first_hour) // 2 == 0))


def burst(seed: int, *, has_rhythm: bool, history_days: int = 56, days: int = 14) -> Trial:
    def rate(ahead_s: Floats, usual: Floats) -> Floats:
        return usual * np.where(burst_hours(ahead_s), 10, 1)

    return _trial(rate, seed, has_rhythm, history_days, days)


def changed_schedule(seed: int, *, history_days: int = 56, days: int = 14) -> Trial:
    """From the replay's start, the subject publishes 11 hours and 40 minutes later in the day."""

    def rate(ahead_s: Floats, usual: Floats) -> Floats:
        return np.where(ahead_s < 0, usual, np.roll(usual, 700))

    return _trial(rate, seed, True, history_days, days)


def _trial(rate: Rate, seed: int, has_rhythm: bool, history_days: int, days: int) -> Trial:
    """With a rhythm, sites are nearly silent at night and schedule stories for the hour."""
    chance, start = np.random.default_rng(seed), MONDAY + history_days * DAY
    minutes = np.arange(MONDAY, start + days * DAY, MINUTE, dtype=np.float64)
    sources = []
    for number, stories_a_day in enumerate(_STORIES_A_DAY):
        shape = np.ones_like(minutes)
        if has_rhythm:
            shape = np.where((minutes / HOUR + number) % 24 // 12, 1.0, 0.03)
            shape *= 1 - _SCHEDULED_SHARE + 60 * _SCHEDULED_SHARE * (minutes % HOUR == 0)
        usual = shape / shape.mean() * stories_a_day * MINUTE / DAY
        starts = np.repeat(
            minutes, chance.poisson(rate(minutes - start, usual) if number == SUBJECT else usual)
        )
        times = np.sort(starts + chance.uniform(0, MINUTE, len(starts))).tolist()
        sources.append(
            Source(
                name=f"site-{number}",
                timezone="UTC",
                start=MONDAY,
                end=start + days * DAY,
                events=[Event(at, str(page), EventKind.PUBLISH) for page, at in enumerate(times)],
            )
        )
    return Trial(sources=sources, start=start, days=days, budget=_BUDGET, revisits=False)

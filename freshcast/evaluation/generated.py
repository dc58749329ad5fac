"""A made-up trace, for trying the offline commands without data."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from freshcast.evaluation.trace import Event, EventKind, Source, Trace
from freshcast.forecasting.localtime import HOURS_A_DAY, WEEKEND_STARTS_S, hour_slots
from freshcast.forecasting.simulation import MONDAY
from freshcast.timeunits import HOUR, MINUTE

_EDITED_SHARE = 0.4
_SCHEDULED_SHARE = 0.3
_MEAN_STAY_S, _STAY_SHAPE = 8 * HOUR, 6


@dataclass(frozen=True, slots=True)
class _Habits:
    name: str
    timezone: str
    stories_per_hour: float
    peak_hour: int
    weekend_share: float


_SOURCES = (
    _Habits("generated-wire", "America/New_York", 8, peak_hour=13, weekend_share=0.6),
    _Habits("generated-daily", "Europe/Berlin", 3, peak_hour=9, weekend_share=0.4),
    _Habits("generated-trade", "Asia/Tokyo", 0.5, peak_hour=16, weekend_share=0.05),
)


def generate_trace(duration_s: float) -> Trace:
    """Always the same: daily and weekly rhythms, a morning edition, busy spells and edits."""
    hours = int(duration_s // HOUR)
    return Trace([_source(habits, hours, seed) for seed, habits in enumerate(_SOURCES)])


def _source(habits: _Habits, hours: int, seed: int) -> Source:
    chance = np.random.default_rng(seed)
    slots = hour_slots(MONDAY, hours, habits.timezone)
    is_weekend, hour = slots * HOUR >= WEEKEND_STARTS_S, slots % HOURS_A_DAY
    shape = 1 + 0.85 * np.cos(2 * np.pi * (hour - habits.peak_hour - 2 * is_weekend) / HOURS_A_DAY)
    shape += 1.5 * ((hour == 6) & ~is_weekend)
    busyness = np.exp(lfilter([1], [1, -0.9], chance.normal(0, 0.1, hours)))
    rates = (
        habits.stories_per_hour * shape * busyness * np.where(is_weekend, habits.weekend_share, 1)
    )

    starts = np.repeat(MONDAY + HOUR * np.arange(hours), chance.poisson(rates))
    is_scheduled = chance.random(len(starts)) < _SCHEDULED_SHARE
    published = np.sort(starts + chance.uniform(0, np.where(is_scheduled, MINUTE, HOUR)))
    events = []
    for page, at in enumerate(published.tolist()):
        events.append(Event(at, str(page), EventKind.PUBLISH))
        if chance.random() < _EDITED_SHARE:
            events.append(Event(at + chance.exponential(HOUR), str(page), EventKind.UPDATE))
    stays_s = chance.gamma(_STAY_SHAPE, _MEAN_STAY_S / _STAY_SHAPE, len(published))
    for page, at in enumerate((published + stays_s).tolist()):
        events.append(Event(at, str(page), EventKind.UNLIST))
    end = MONDAY + hours * HOUR
    events = sorted(event for event in events if event.at < end)
    return Source(name=habits.name, timezone=habits.timezone, start=MONDAY, end=end, events=events)

"""Small made-up traces."""

import random

from freshcast.evaluation.trace import Event, EventKind, Source, write_trace
from freshcast.evaluation.trial import Trial
from freshcast.planning.budget import Budget
from freshcast.timeunits import DAY, HOUR

START = 1_767_571_200
"""A Monday's midnight."""


def source(name, stories_a_day, days, seed=0, **more):
    """Busy by day, with a third of its stories on the hour. Edits come early, and in runs."""
    chance, events = random.Random(f"{name}{seed}"), []
    for page in map(str, range(stories_a_day * days)):
        hour = chance.choices(range(24), [1] * 7 + [10] * 12 + [1] * 5)[0]
        at = START + chance.randrange(days) * DAY + hour * HOUR
        at += 0 if chance.random() < 1 / 3 else chance.randrange(HOUR)
        position = chance.randint(1, 20)
        events.append(Event(at, page, EventKind.PUBLISH, position, chance.expovariate(position)))
        events.append(Event(at + chance.randint(4 * HOUR, 12 * HOUR), page, EventKind.UNLIST))
        while chance.random() < 0.5:
            at += 1 + round(chance.expovariate(2 / HOUR))
            events.append(Event(at, page, EventKind.UPDATE))
    end = START + days * DAY
    events = sorted(event for event in events if event.at < end)
    return Source(name=name, timezone="UTC", start=START, end=end, events=events, **more)


def two_sources(days):
    return [source("busy", 24, days), source("quiet", 5, days)]


def trial(budget="200/day", history_days=7, days=3, sources=None, **more):
    limit, unit = budget.split("/")
    return Trial(
        sources=sources or two_sources(history_days + days),
        start=START + history_days * DAY,
        days=days,
        budget=Budget(int(limit), unit),
        **more,
    )


def saved(sources, folder):
    write_trace(sources, folder)
    return str(folder)

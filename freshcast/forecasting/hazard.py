"""How likely a story is to be edited, by the time since it last changed."""

from freshcast.arrays import Floats
from freshcast.records import Tally

UNLISTED_HAZARD = 0.1
"""Edits of a story that has left its listings, relative to one still on them: rare, not unknown."""

_PRIOR_EDITS_PER_STORY = 1.0
_PRIOR_STORIES = 20


def edits_per_story(tally: Tally) -> float:
    """A site's mean, shrunk towards a prior so that it is never zero."""
    prior_edits = _PRIOR_EDITS_PER_STORY * _PRIOR_STORIES
    return (tally.updates + prior_edits) / (tally.new_pages + _PRIOR_STORIES)


def edit_density(quiet_s: Floats, median_s: float) -> Floats:
    """The share of a story's edits, per second, that come `quiet_s` after its last change.

    Half come within `median_s`. The tail is heavy, since corrections can be days late.
    """
    return median_s / (quiet_s + median_s) ** 2

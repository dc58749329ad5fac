"""How likely a story is to be edited: by its age, its edits so far, its listing and the clock."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from freshcast.arrays import Floats, Integers
from freshcast.forecasting.localtime import HOURS_A_DAY, second_of_week
from freshcast.records import Tally
from freshcast.timeunits import DAY, HOUR

SPANS_S = 5 * 2.0 ** np.arange(17)
"""The ages, and the times since an edit, at which a hazard is given: 5 s to nearly four days."""

EDIT_COUNTS = np.array([1, 2, 3, 5, 9])
"""The least number of edits in each class of edited stories."""

_LOG_SPANS = np.log(SPANS_S)
_PRIOR_EDITS_PER_STORY = 1.0
_PRIOR_STORIES = 20
_MEDIAN_EDIT_AGE = 1 / 3
_PRIOR_BOOST_AFTER_EDIT = 3
_PRIOR_UNLISTED = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class EditHazard:
    """Edits per second, as a product of factors."""

    by_age: Floats
    """The rate for a listed story that has never been edited, at each of SPANS_S."""
    by_quiet: Floats
    """The factor at each of SPANS_S after an edit."""
    by_edits: Floats = field(default_factory=lambda: np.ones(len(EDIT_COUNTS)))
    unlisted: float = _PRIOR_UNLISTED
    by_hour: Floats = field(default_factory=lambda: np.ones(HOURS_A_DAY))
    """The factor in each local hour."""
    by_minute: Floats = field(default_factory=lambda: np.ones(60))
    """Relative rates, with a mean of 1, up to the tick of each minute of the UTC hour."""
    timezone: str = "UTC"

    @classmethod
    def assumed(cls, tally: Tally, time_scale_s: float) -> Self:
        """A typical shape, for a site whose own is not known yet, scaled to its edits per story.

        Half of all edits come within a third of the time scale. The tail is heavy, since
        corrections can be days late.
        """
        prior_edits = _PRIOR_EDITS_PER_STORY * _PRIOR_STORIES
        edits_per_story = (tally.updates + prior_edits) / (tally.new_pages + _PRIOR_STORIES)
        median_s = _MEDIAN_EDIT_AGE * time_scale_s
        return cls(
            by_age=edits_per_story * median_s / (SPANS_S + median_s) ** 2,
            by_quiet=1 + _PRIOR_BOOST_AFTER_EDIT * median_s / (SPANS_S + median_s),
        )

    def at_age(self, age_s: Floats) -> Floats:
        return _along(self.by_age, age_s)

    def at(
        self,
        moments: Floats,
        *,
        born_at: Floats,
        edited_at: Floats,
        edits: Floats,
        unlisted_at: Floats,
    ) -> Floats:
        """The hazard of stories that have had no further edit by `moments`, to within the hour."""
        boost = _along(self.by_quiet, moments - edited_at) * self.by_edits[edit_class(edits) - 1]
        first = float(moments.flat[0])
        hours = (moments + (second_of_week(first, self.timezone) - first)) % DAY // HOUR
        hazard: Floats = self.at_age(moments - born_at) * self.by_hour[hours.astype(np.int64)]
        hazard *= np.where(edits > 0, boost, 1) * np.where(moments < unlisted_at, 1, self.unlisted)
        return hazard

    def to_plain(self) -> dict[str, Any]:
        """Numbers, strings and lists only, for JSON."""
        return {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        rebuilt: dict[str, Any] = {k: np.array(v) for k, v in plain.items() if isinstance(v, list)}
        return cls(**plain | rebuilt)


def edit_class(edits: Floats) -> Integers:
    """0 for a story without edits, and from 1 the place of its class in EDIT_COUNTS."""
    return np.searchsorted(EDIT_COUNTS, edits, side="right")


def span_class(spans_s: Floats) -> Integers:
    """The place of the nearest of SPANS_S."""
    return np.searchsorted((_LOG_SPANS[1:] + _LOG_SPANS[:-1]) / 2, np.log(np.maximum(spans_s, 1)))


def _along(values: Floats, spans_s: Floats) -> Floats:
    return np.exp(np.interp(np.log(np.maximum(spans_s, 1)), _LOG_SPANS, np.log(values)))

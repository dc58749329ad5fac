"""What a site's stories are worth.

Worth is attention per second, scaled so that the site's typical new story has the site's weight.
So a site whose stories sit low on its pages is not taken for a lesser site.
"""

from collections.abc import Sequence

import numpy as np

from freshcast.arrays import Floats
from freshcast.mediamodel.attention import quality_from_position, updated_quality
from freshcast.planning.rates import SiteRates
from freshcast.planning.revisits import Prospects
from freshcast.records import Story

# A backlog's stories went up at unknown times before we looked; this many lifetimes is a guess.
_BACKLOG_AGE = 1.0
_PRIOR_QUALITY, _PRIOR_STORIES = 0.5, 5


class Appraiser:
    """Values stories against the site's live ones, as they were when it was made."""

    def __init__(self, rates: SiteRates, live: Sequence[Story], time_scale_s: float) -> None:
        self.tau_s = rates.tau_s
        self.hazard = rates.hazard
        self._links_per_story = rates.links_per_story
        self._time_scale_s = time_scale_s
        news = [story for story in live if story.unseen_at is not None]
        placed = np.array(
            [story.quality or quality_from_position(story.position) for story in news]
        )
        typical = (placed.sum() + _PRIOR_QUALITY * _PRIOR_STORIES) / (len(news) + _PRIOR_STORIES)
        self._unit = rates.weight / float(typical)
        self.newcomers = self.priorities(news, np.array([story.first_seen_at for story in news]))
        """The priorities that the site's recent stories had when they were found."""
        if not news:
            self.newcomers = np.log([rates.weight * self.tau_s])

    def born_at(self, stories: Sequence[Story]) -> Floats:
        guessed_age_s = _BACKLOG_AGE * self.tau_s
        return np.array([s.born_at or s.first_seen_at - guessed_age_s for s in stories])

    def worth(self, stories: Sequence[Story], now: Floats | float) -> Floats:
        """Each story's worth when new, in the light of how it has done until `now`."""
        rows = [
            (
                story.quality or story.placed_quality or quality_from_position(story.position),
                story.born_at or story.first_seen_at,
                story.unlisted_at,
                story.in_links,
            )
            for story in stories
        ]
        placed, since, unlisted_at, in_links = np.array(rows, dtype=np.float64).reshape(-1, 4).T
        return self._unit * updated_quality(
            placed,
            np.maximum(0, now - since),
            np.maximum(0, unlisted_at - since),
            in_links,
            tau_s=self.tau_s,
            links_per_story=self._links_per_story,
        )

    def priorities(self, stories: Sequence[Story], now: Floats | float) -> Floats:
        """The logarithm of the attention that is still to come to each story."""
        age_s = now - self.born_at(stories)
        return np.log(self.worth(stories, now) * self.tau_s) - age_s / self.tau_s

    def prospects(self, stories: Sequence[Story], now: float) -> Prospects:
        rows = [(s.visited_at or 0, s.edited_at or 0, s.edits, s.unlisted_at) for s in stories]
        visited_at, edited_at, edits, unlisted_at = np.array(rows).T[:, :, np.newaxis]
        return Prospects(
            hazard=self.hazard,
            tau_s=self.tau_s,
            time_scale_s=self._time_scale_s,
            worth=self.worth(stories, now)[:, np.newaxis],
            born_at=self.born_at(stories)[:, np.newaxis],
            visited_at=visited_at,
            edited_at=edited_at,
            edits=edits,
            unlisted_at=unlisted_at,
        )

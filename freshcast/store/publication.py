"""When a story appeared, as query parts. Stamps lie, so a claim must fit what the polls saw."""

from sqlalchemy import case, func

from freshcast.store.schema import stories, versions

IS_FIRST_VERSION = (versions.c.story_id == stories.c.id) & (versions.c.number == 1)

_claimed_at = versions.c.published_at
_fits_polls = _claimed_at.between(func.coalesce(stories.c.unseen_at, 0), stories.c.first_seen_at)

EARLIEST = case((_fits_polls, _claimed_at), else_=stories.c.unseen_at)
LATEST = case((_fits_polls, _claimed_at), else_=stories.c.first_seen_at)

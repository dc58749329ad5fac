"""Adds what the edit hazard is learned from, and room for imported history."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("sites", sa.Column("timezone", sa.Text, nullable=False, server_default="UTC"))
    op.add_column("stories", sa.Column("published_at", sa.Double))
    op.add_column("stories", sa.Column("edits", sa.Integer, nullable=False, server_default="0"))
    op.add_column("stories", sa.Column("edited_at", sa.Double))
    op.add_column("versions", sa.Column("modified_at", sa.Double))
    op.add_column("versions", sa.Column("unchanged_at", sa.Double))
    op.add_column("forecasts", sa.Column("hazard_json", sa.Text))
    op.create_table(
        "imported_pages",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("site_id", sa.Integer, nullable=False),
        sa.Column("published_at", sa.Double, nullable=False),
        sa.Column("watched_until", sa.Double, nullable=False),
        sa.Column("unlisted_at", sa.Double),
        sa.Column("updates_json", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_imported_pages"),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name="fk_imported_pages_site_id"),
    )
    op.create_index("ix_imported_pages_by_site", "imported_pages", ["site_id", "published_at"])
    op.execute(
        """
        UPDATE stories SET
            published_at = (
                SELECT published_at FROM versions
                WHERE story_id = stories.id AND number = 1 AND versions.published_at
                    BETWEEN coalesce(stories.unseen_at, 0) AND stories.first_seen_at
            ),
            edits = (SELECT count(*) FROM versions WHERE story_id = stories.id AND number > 1),
            edited_at = (
                SELECT max(fetched_at) FROM versions WHERE story_id = stories.id AND number > 1
            )
        """
    )

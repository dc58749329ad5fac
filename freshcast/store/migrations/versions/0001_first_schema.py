"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, kind: type[sa.types.TypeEngine[Any]]) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _reference(table: str, column: str, target: str) -> sa.Column[Any]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}")
    return sa.Column(column, sa.Integer, key, nullable=False)


def _fetch_columns() -> list[sa.Column[Any]]:
    hints = ("location", "answered_url", "etag", "last_modified", "body_digest")
    return [
        _required("failures", sa.Integer),
        _required("retry_at", sa.Double),
        *(sa.Column(name, sa.Text) for name in hints),
    ]


def _create(
    table: str,
    *columns: sa.Column[Any],
    key: tuple[str, ...] = ("id",),
    unique: tuple[str, ...] = (),
    **options: Any,
) -> None:
    constraints: list[sa.Constraint] = [sa.PrimaryKeyConstraint(*key, name=f"pk_{table}")]
    if unique:
        constraints.append(sa.UniqueConstraint(*unique, name=f"uq_{table}_{'_'.join(unique)}"))
    identifier = [_required("id", sa.Integer)] if key == ("id",) else []
    op.create_table(table, *identifier, *columns, *constraints, **options)


def upgrade() -> None:
    _create("sites", _required("name", sa.Text), unique=("name",))
    _create(
        "listings",
        _reference("listings", "site_id", "sites"),
        _required("url", sa.Text),
        sa.Column("polled_at", sa.Double),
        *_fetch_columns(),
        unique=("url",),
    )
    _create(
        "stories",
        _reference("stories", "site_id", "sites"),
        _required("url", sa.Text),
        _required("position", sa.Integer),
        _required("first_seen_at", sa.Double),
        sa.Column("unseen_at", sa.Double),
        _required("placed_quality", sa.Double),
        _required("listed_s", sa.Double),
        sa.Column("listed_since", sa.Double),
        _required("in_links", sa.Integer),
        sa.Column("visited_at", sa.Double),
        sa.Column("checked_at", sa.Double),
        sa.Column("changed_at", sa.Double),
        _required("is_abandoned", sa.Boolean),
        *_fetch_columns(),
        unique=("url",),
    )
    op.create_index("ix_stories_by_site", "stories", ["site_id", "first_seen_at"])
    _create(
        "placements",
        _reference("placements", "listing_id", "listings"),
        _reference("placements", "story_id", "stories"),
        _required("position", sa.Integer),
        _required("listed_at", sa.Double),
        sa.Column("unlisted_at", sa.Double),
    )
    op.create_index("ix_placements_current", "placements", ["listing_id", "unlisted_at"])
    _create(
        "story_links",
        _reference("story_links", "source_id", "stories"),
        _reference("story_links", "target_id", "stories"),
        _required("seen_at", sa.Double),
        key=("source_id", "target_id"),
    )
    _create(
        "versions",
        _reference("versions", "story_id", "stories"),
        _reference("versions", "site_id", "sites"),
        _required("number", sa.Integer),
        _required("title", sa.Text),
        _required("text_zlib", sa.LargeBinary),
        sa.Column("similarity", sa.Double),
        sa.Column("published_at", sa.Double),
        _required("fetched_at", sa.Double),
        unique=("story_id", "number"),
        sqlite_autoincrement=True,
    )
    _create(
        "hourly_counts",
        _reference("hourly_counts", "site_id", "sites"),
        _required("hour", sa.BigInteger),
        _required("new_pages", sa.Double),
        _required("updates", sa.Double),
        _required("observed_s", sa.Double),
        _required("listed_s", sa.Double),
        _required("unlistings", sa.Double),
        _required("in_links", sa.Double),
        key=("site_id", "hour"),
    )
    _create(
        "forecasts",
        _reference("forecasts", "site_id", "sites"),
        _required("fitted_at", sa.Double),
        _required("model_json", sa.Text),
        key=("site_id",),
    )
    _create("refits", _required("finished_at", sa.Double))
    _create(
        "spending",
        sa.Column("minute", sa.BigInteger, nullable=False, autoincrement=False),
        _required("requests", sa.Integer),
        key=("minute",),
    )
    _create(
        "hosts",
        _required("host", sa.Text),
        _required("until", sa.Double),
        _required("failures", sa.Integer),
        key=("host",),
    )
    _create(
        "robots_files",
        _required("origin", sa.Text),
        _required("text", sa.Text),
        _required("fetched_at", sa.Double),
        key=("origin",),
    )

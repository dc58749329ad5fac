"""Adds workers and their leases, other spiders' requests, and what the operator's view reads."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_WIDENED = {
    "stories": ["id"],
    "placements": ["id", "story_id"],
    "versions": ["id", "story_id"],
    "sightings": ["id", "story_id"],
    "aliases": ["story_id"],
    "clues": ["story_id"],
    "story_links": ["source_id", "target_id"],
}


def upgrade() -> None:
    for table in ("listings", "stories"):
        op.add_column(table, sa.Column("problem", sa.Text))
        op.add_column(table, _flag("has_given_items"))
    op.add_column("stories", sa.Column("quality", sa.Double))
    for purpose in ("polls", "fetches", "revisits"):
        op.add_column(
            "spending", sa.Column(purpose, sa.Integer, nullable=False, server_default="0")
        )
    op.add_column("versions", _flag("is_pruned"))
    op.create_index("ix_stories_by_change", "stories", ["changed_at"])
    op.create_index("ix_stories_live", "stories", ["site_id", "changed_at", "listed_since"])
    op.create_index("ix_hourly_counts_by_hour", "hourly_counts", ["hour"])
    _add_tables()
    if op.get_bind().dialect.name == "postgresql":
        _widen_keys()


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _add_tables() -> None:
    def create(table: str, key: list[str], *columns: sa.Column[Any]) -> None:
        keys = [sa.Column(name, sa.Text, nullable=False) for name in key]
        op.create_table(table, *keys, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"))

    def required(name: str, kind: type[sa.types.TypeEngine[Any]] = sa.Text) -> sa.Column[Any]:
        return sa.Column(name, kind, nullable=False)

    create("requests", ["spider", "url"], required("request_json"))
    create(
        "crawls",
        ["spider"],
        required("rules_json"),
        required("sites_json"),
        required("started_at", sa.Double),
        required("seen_at", sa.Double),
        sa.Column("allocation_json", sa.Text),
        required("is_stopped", sa.Boolean),
    )
    create("webhooks", ["spider"], required("version_id", sa.BigInteger))
    create(
        "workers",
        ["name"],
        required("team"),
        required("expires_at", sa.Double),
        sa.Column("report_json", sa.Text),
    )
    create("leases", ["kind", "name"], required("worker"), sa.Column("wanted_by", sa.Text))
    op.create_index("ix_leases_by_worker", "leases", ["worker", "wanted_by"])


def _widen_keys() -> None:
    """SQLite's integers have 64 bits already."""
    for table, columns in _WIDENED.items():
        for column in columns:
            op.alter_column(table, column, type_=sa.BigInteger)
        if "id" in columns:
            op.execute(f"ALTER SEQUENCE {table}_id_seq AS bigint")

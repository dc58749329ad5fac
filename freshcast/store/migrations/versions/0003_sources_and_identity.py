"""Adds discovered listings, aliases, sightings, boilerplate, and a diff for every update."""

import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

from freshcast.story_keys import story_key

revision = "0003"
down_revision = "0002"

_ROWS_AT_ONCE = 500


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _fill_aliases(op.get_bind())
    _fill_edits(op.get_bind())


def _add_columns() -> None:
    def flag(name: str, *, default: bool = False) -> sa.Column[Any]:
        value = sa.true() if default else sa.false()
        return sa.Column(name, sa.Boolean, nullable=False, server_default=value)

    def from_zero(name: str, kind: type[sa.Integer | sa.Double[Any]]) -> sa.Column[Any]:
        return sa.Column(name, kind, nullable=False, server_default="0")

    def fetching() -> list[sa.Column[Any]]:
        return [
            sa.Column("fingerprint", sa.Text),
            sa.Column("read_at", sa.Double),
            from_zero("not_modified", sa.Integer),
            from_zero("strikes", sa.Integer),
            sa.Column("address", sa.Text),
            flag("may_leave_site"),
        ]

    added: dict[str, list[sa.Column[Any]]] = {
        "listings": [
            *fetching(),
            sa.Column("capacity", sa.Integer),
            sa.Column("turnover_s", sa.Double),
            sa.Column("parent", sa.Text),
            flag("is_part"),
            flag("is_active", default=True),
            flag("is_fading"),
            from_zero("patience", sa.Double),
            from_zero("led_at", sa.Double),
            sa.Column("stamp", sa.Double),
            sa.Column("ranking", sa.LargeBinary),
        ],
        "stories": [
            *fetching(),
            sa.Column("hinted_at", sa.Double),
            flag("is_archived"),
            sa.Column("claimed_at", sa.Double),
            sa.Column("canonical", sa.Text),
        ],
        "placements": [sa.Column("cue", sa.Text)],
        "versions": [sa.Column("diff_json", sa.Text)],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    op.create_index("ix_placements_by_story", "placements", ["story_id"])
    op.create_index("ix_story_links_by_target", "story_links", ["target_id"])


def _add_tables() -> None:
    def of_stories(table: str, *parts: sa.schema.SchemaItem, **options: bool) -> None:
        link = sa.ForeignKeyConstraint(["story_id"], ["stories.id"], name=f"fk_{table}_story_id")
        story = sa.Column("story_id", sa.Integer, nullable=False)
        op.create_table(table, story, *parts, link, **options)
        op.create_index(f"ix_{table}_by_story", table, ["story_id"])

    of_stories(
        "aliases",
        sa.Column("key", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_aliases"),
    )
    of_stories(
        "clues",
        sa.Column("clue", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("clue", "story_id", name="pk_clues"),
    )
    of_stories(
        "sightings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("number", sa.Integer),
        sa.Column("title", sa.Text),
        sa.Column("text_zlib", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "boilerplate",
        sa.Column("site_id", sa.Integer, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "digest", name="pk_boilerplate"),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name="fk_boilerplate_site_id"),
    )


def _fill_aliases(connection: sa.Connection) -> None:
    """Where two stored stories are spellings of one address, the first is the one followed."""
    add = sa.text("INSERT INTO aliases (key, story_id) VALUES (:key, :id) ON CONFLICT DO NOTHING")
    for rows in _pages(connection, "SELECT id, url FROM stories WHERE id > :last"):
        connection.execute(add, [{"key": story_key(row.url), "id": row.id} for row in rows])


def _fill_edits(connection: sa.Connection) -> None:
    """The first schema knew of an edit's time only that it came after the version before."""
    query = """
        SELECT later.id AS id, later.title, later.text_zlib, earlier.fetched_at AS since,
            earlier.title AS old_title, earlier.text_zlib AS old_text_zlib
        FROM versions AS later JOIN versions AS earlier
            ON earlier.story_id = later.story_id AND earlier.number = later.number - 1
        WHERE later.id > :last
    """
    fill = sa.text(
        "UPDATE versions SET diff_json = :diff, unchanged_at = coalesce(unchanged_at, :since) "
        "WHERE id = :id"
    )
    for rows in _pages(connection, query):
        connection.execute(fill, [{"id": r.id, "since": r.since, "diff": _diff(r)} for r in rows])


def _diff(row: sa.Row[Any]) -> str | None:
    # Slow to import, and this file is loaded whenever a database is opened.
    from freshcast.pages.article import Article
    from freshcast.pages.diff import story_diff

    old = Article(title=row.old_title, text=zlib.decompress(row.old_text_zlib).decode())
    new = Article(title=row.title, text=zlib.decompress(row.text_zlib).decode())
    diff = story_diff(old, new, f"stored version {row.id}")
    return None if diff is None else json.dumps(diff)


def _pages(connection: sa.Connection, query: str) -> Iterator[Sequence[sa.Row[Any]]]:
    statement, last = sa.text(f"{query} ORDER BY id LIMIT {_ROWS_AT_ONCE}"), 0
    while rows := connection.execute(statement, {"last": last}).all():
        yield rows
        last = rows[-1].id

"""Every version of every story, with its text compressed, and the paragraphs that recur in them."""

import json
import zlib
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, RowMapping, insert, select

from freshcast.records import Version
from freshcast.store.database import Database
from freshcast.store.rows import insert_new, site_id, story_id, to_row
from freshcast.store.schema import boilerplate, sites, stories, versions

_VERSIONS = (
    select(versions, stories.c.url, stories.c.first_seen_at, sites.c.name.label("site"))
    .join(stories, stories.c.id == versions.c.story_id)
    .join(sites, sites.c.id == versions.c.site_id)
)


def add_version(connection: Connection, version: Version) -> None:
    connection.execute(
        insert(versions).values(
            story_id=story_id(version.url),
            site_id=site_id(version.site),
            text_zlib=zlib.compress(version.text.encode()),
            diff_json=None if version.diff is None else json.dumps(version.diff),
            **to_row(version, without=("url", "site", "text", "first_seen_at", "diff")),
        )
    )


def latest_versions(connection: Connection, url: str, count: int) -> list[Version]:
    """A story's, newest first."""
    query = _VERSIONS.where(stories.c.url == url).order_by(versions.c.number.desc()).limit(count)
    return list(map(_version, connection.execute(query).mappings()))


def all_versions(database: Database) -> Iterator[Version]:
    """In the order stored."""
    return map(_version, database.in_order(_VERSIONS, versions.c.id))


def add_boilerplate(connection: Connection, digests: Sequence[tuple[str, str]]) -> None:
    for site, digest in digests:
        key = connection.scalar(select(site_id(site)))
        insert_new(connection, boilerplate, [{"site_id": key, "digest": digest}])


def boilerplate_of(
    connection: Connection, site: str, count: int
) -> tuple[list[str], list[Version]]:
    """The digests that are known, and the versions of the latest stories, oldest first."""
    known = select(boilerplate.c.digest).where(boilerplate.c.site_id == site_id(site))
    read = select(stories.c.id).where(stories.c.site_id == site_id(site), stories.c.changed_at > 0)
    latest = read.order_by(stories.c.first_seen_at.desc()).limit(count).correlate(None)
    query = _VERSIONS.where(versions.c.story_id.in_(latest), versions.c.number == 1)
    rows = connection.execute(query.order_by(versions.c.id)).mappings()
    return list(connection.scalars(known)), list(map(_version, rows))


def _version(row: RowMapping) -> Version:
    return Version(
        url=row["url"],
        site=row["site"],
        number=row["number"],
        title=row["title"],
        text=zlib.decompress(row["text_zlib"]).decode(),
        similarity=row["similarity"],
        published_at=row["published_at"],
        fetched_at=row["fetched_at"],
        modified_at=row["modified_at"],
        unchanged_at=row["unchanged_at"],
        first_seen_at=row["first_seen_at"],
        diff=row["diff_json"] and json.loads(row["diff_json"]),
    )

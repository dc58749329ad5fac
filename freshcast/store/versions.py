"""Every version of every story, with its text compressed."""

import zlib
from collections.abc import Iterator

from sqlalchemy import Connection, RowMapping, insert, select

from freshcast.records import Version
from freshcast.store.database import Database
from freshcast.store.rows import site_id, to_row
from freshcast.store.schema import sites, stories, versions

_ROWS_PER_READ = 200
_VERSIONS = (
    select(versions, stories.c.url, sites.c.name.label("site"))
    .join(stories, stories.c.id == versions.c.story_id)
    .join(sites, sites.c.id == versions.c.site_id)
)


def add_version(connection: Connection, version: Version) -> None:
    connection.execute(
        insert(versions).values(
            story_id=select(stories.c.id).where(stories.c.url == version.url).scalar_subquery(),
            site_id=site_id(version.site),
            text_zlib=zlib.compress(version.text.encode()),
            **to_row(version, without=("url", "site", "text")),
        )
    )


def latest_version(connection: Connection, url: str) -> Version | None:
    query = _VERSIONS.where(stories.c.url == url).order_by(versions.c.number.desc()).limit(1)
    row = connection.execute(query).mappings().first()
    return _version(row) if row else None


def all_versions(database: Database) -> Iterator[Version]:
    """In the order stored. Each read is short, so a slow consumer never holds up a crawl."""
    last_id = 0
    while True:
        query = _VERSIONS.where(versions.c.id > last_id).order_by(versions.c.id)
        with database.reading() as connection:
            rows = connection.execute(query.limit(_ROWS_PER_READ)).mappings().all()
        yield from map(_version, rows)
        if len(rows) < _ROWS_PER_READ:
            return
        last_id = rows[-1]["id"]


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
    )

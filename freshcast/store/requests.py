"""How a spider asked for each of its pages, so that they can be asked for again."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select

from freshcast.store.rows import in_chunks, upsert
from freshcast.store.schema import requests


def save(connection: Connection, spider: str, by_url: Mapping[str, str]) -> None:
    rows = ({"spider": spider, "url": url, "request_json": by_url[url]} for url in sorted(by_url))
    upsert(connection, requests, rows)


def load(connection: Connection, spider: str, urls: Sequence[str]) -> dict[str, str]:
    query = select(requests.c.url, requests.c.request_json).filter_by(spider=spider)
    found: dict[str, str] = {}
    for chunk in in_chunks(urls):
        found |= dict(connection.execute(query.where(requests.c.url.in_(chunk))).all())
    return found

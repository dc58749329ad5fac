"""How far each spider's webhook has got through the versions."""

from sqlalchemy import Connection, func, select, update

from freshcast.store.rows import insert_new
from freshcast.store.schema import versions, webhooks


def enrol(connection: Connection, spider: str) -> None:
    """A new webhook starts after what is already stored."""
    last = connection.scalar(select(func.max(versions.c.id))) or 0
    insert_new(connection, webhooks, [{"spider": spider, "version_id": last}])


def cursor(connection: Connection, spider: str) -> int:
    query = select(webhooks.c.version_id).filter_by(spider=spider)
    return int(connection.execute(query).scalar_one())


def advance(connection: Connection, spider: str, version_id: int) -> None:
    behind = update(webhooks).filter_by(spider=spider).where(webhooks.c.version_id < version_id)
    connection.execute(behind.values(version_id=version_id))

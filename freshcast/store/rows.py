"""Records to rows and back. A record's fields have the names of their columns."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, RowMapping, ScalarSelect, Table, select
from sqlalchemy.dialects.sqlite import insert

from freshcast.store.schema import sites

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


def from_row(kind: type[Record], row: RowMapping) -> Record:
    return kind(**{field.name: row[field.name] for field in fields(kind)})


def to_row(record: "DataclassInstance", *, without: Sequence[str] = ()) -> dict[str, Any]:
    return {f.name: getattr(record, f.name) for f in fields(record) if f.name not in without}


def site_id(name: str) -> ScalarSelect[Any]:
    return select(sites.c.id).where(sites.c.name == name).scalar_subquery()


def upsert(
    connection: Connection, table: Table, rows: Iterable[dict[str, Any]], *, adding: bool = False
) -> None:
    """Insert `rows`; where the primary key exists, replace the values or add to them."""
    if not (listed := list(rows)):
        return
    statement = insert(table)
    new = statement.excluded
    values = {
        column.name: column + new[column.name] if adding else new[column.name]
        for column in table.columns
        if not column.primary_key
    }
    key = list(table.primary_key)
    connection.execute(statement.on_conflict_do_update(index_elements=key, set_=values), listed)

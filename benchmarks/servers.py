"""New databases on the PostgreSQL server that `.ci/with-postgres` starts."""

import os
import secrets
from typing import Any

import psycopg


def new_database() -> str:
    if not (server := os.environ.get("TEST_POSTGRES")):
        raise SystemExit("This needs PostgreSQL. Put `.ci/with-postgres` before the command.")
    name = f"benchmark_{secrets.token_hex(6)}"
    query(f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def query(url: str, sql: str) -> list[tuple[Any, ...]]:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql.encode())
        return cursor.fetchall() if cursor.description else []

"""Databases on the throw-away server that `.ci/with-postgres` starts."""

import os
import secrets
from contextlib import contextmanager

import psycopg

SERVER = os.environ.get("TEST_POSTGRES")
"""Its URL, without a database."""


@contextmanager
def new_database():
    name = f"test_{secrets.token_hex(6)}"
    query(f"{SERVER}/postgres", f"CREATE DATABASE {name}")
    try:
        yield f"{SERVER}/{name}"
    finally:
        query(f"{SERVER}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


def query(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []

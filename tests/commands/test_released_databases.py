"""`tests/fixtures` has crawls of generated stories, as each release stored and exported them."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from freshcast.store.database import is_postgres
from tests.support.lab import ROOT

FIXTURES = sorted((ROOT / "tests/fixtures").glob("*.db.gz"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_database_opens_whole(any_lab, fixture):
    lab, path = any_lab, any_lab.folder / "freshcast.db"
    path.write_bytes(gzip.decompress(fixture.read_bytes()))
    with closing(sqlite3.connect(path)) as old:
        tables = old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        queries = [f"SELECT count(*) FROM {name}" for (name,) in tables if "sqlite" not in name]
        counts = [old.execute(query).fetchall() for query in queries]
    if is_postgres(lab.database):
        assert lab.run("copy", path, lab.database).returncode == 0

    exported = json.loads(fixture.with_name(fixture.name.replace(".db.gz", ".json")).read_bytes())
    for what, lines in exported.items():
        pairs = zip(lab.exported(what), lines, strict=True)
        assert [{field: new[field] for field in old} for new, old in pairs] == lines
    assert list(map(lab.query, queries)) == counts
    status = lab.run("status", "--json")
    assert status.stderr == ""
    assert any(site["fitted_at"] for site in json.loads(status.stdout)["sites"])

import shutil
import time

import pytest

from freshcast.store.database import Database
from tests.support.seeding import NOW, Seeded


@pytest.fixture(scope="session")
def empty_file(tmp_path_factory):
    """Copying a database is quicker than migrating one."""
    path = tmp_path_factory.mktemp("empty") / "freshcast.db"
    Database(str(path), create=True).close()
    return path


@pytest.fixture
def db(empty_file, tmp_path, monkeypatch):
    """An empty SQLite database, with the clock stopped at `NOW`."""
    yield from _seeded(str(shutil.copy(empty_file, tmp_path)), monkeypatch)


@pytest.fixture
def any_db(location, monkeypatch):
    """The same in each store."""
    yield from _seeded(location, monkeypatch)


def _seeded(location, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    with Database(location, create=True) as database:
        yield Seeded(database, location)

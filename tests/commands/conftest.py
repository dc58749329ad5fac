import time

import pytest

from freshcast.store.database import Database
from tests.support.seeding import NOW, Seeded


def _seeded(location, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    with Database(location, create=True) as database:
        yield Seeded(database, location)


@pytest.fixture
def db(tmp_path, monkeypatch):
    """An empty SQLite database, with the clock stopped at `NOW`."""
    yield from _seeded(str(tmp_path / "freshcast.db"), monkeypatch)


@pytest.fixture
def any_db(location, monkeypatch):
    """The same in each store."""
    yield from _seeded(location, monkeypatch)

import socket

import pytest
from hypothesis import settings

from tests.support.lab import ROOT, Lab
from tests.support.postgres import SERVER, new_database

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support.simulation")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep every crawl in PostgreSQL.")


@pytest.fixture
def postgres():
    """The URL of a new, empty database."""
    if not SERVER:
        pytest.skip("needs PostgreSQL: run `.ci/with-postgres uv run pytest`")
    with new_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """A place for a database, in each store."""
    if request.param == "sqlite":
        return str(tmp_path / "freshcast.db")
    return request.getfixturevalue("postgres")


@pytest.fixture
def any_lab(location, lab):
    """A lab whose crawls and commands use each store in turn."""
    lab.database = location
    return lab


@pytest.fixture
def lab(request, tmp_path):
    with socket.socket() as probe:
        try:
            probe.bind(("127.1.0.2", 0))
        except OSError:
            pytest.skip("needs all of 127.0.0.0/8 on loopback, as on Linux")
    lab = Lab(tmp_path)
    if request.config.getoption("postgres") and not request.node.get_closest_marker("sqlite"):
        lab.database = request.getfixturevalue("postgres")
    with lab.cleanup:
        yield lab


@pytest.fixture
def shared():
    """Real captures, which may not be redistributed and so live beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real captures are not at ../shared")
    return folder

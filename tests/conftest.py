import socket

import pytest
from hypothesis import settings

from tests.support.lab import ROOT, Lab

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support.simulation")


@pytest.fixture
def lab(tmp_path):
    with socket.socket() as probe:
        try:
            probe.bind(("127.1.0.2", 0))
        except OSError:
            pytest.skip("needs all of 127.0.0.0/8 on loopback, as on Linux")
    lab = Lab(tmp_path)
    with lab.cleanup:
        yield lab


@pytest.fixture
def shared():
    """Real captures, which may not be redistributed and so live beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real captures are not at ../shared")
    return folder

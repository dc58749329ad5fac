import re

import pytest

from freshcast.config.options import SETTING_NAMES
from tests.support.lab import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def test_every_setting_is_in_the_manual():
    documented = re.findall(r"^\| `(FRESHCAST_\w+)`", page("settings"), re.MULTILINE)
    assert set(documented) == set(SETTING_NAMES)


@pytest.mark.parametrize(("name", "output"), [("forecasting", "STL"), ("mediamodel", "online")])
def test_the_library_examples_run(name, output, capsys):
    [example] = re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)
    exec(example, {})
    assert output in capsys.readouterr().out

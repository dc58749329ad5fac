"""Catches mistakes in Scrapy's own settings that it would only report with a traceback."""

import logging
import os
from pathlib import Path

from scrapy.settings import BaseSettings, default_settings

from freshcast.errors import ConfigError


def check_scrapy_settings(settings: BaseSettings) -> None:
    level = settings["LOG_LEVEL"]
    if isinstance(level, str) and level not in logging.getLevelNamesMapping():
        raise ConfigError(f"LOG_LEVEL={level!r} is not a level. Example: LOG_LEVEL=INFO")
    for name, default in vars(default_settings).items():
        # Text can only have come from the command line, which is where units get typed.
        if type(default) in (int, float) and isinstance(settings.get(name), str):
            _check_number(name, settings[name])
    for output in [*settings.getdict("FEEDS"), settings["LOG_FILE"]]:
        if output and ":" not in str(output):
            _check_writable(Path(output))


def _check_number(name: str, value: str) -> None:
    if name.endswith("_ENABLED"):
        return
    try:
        float(value)
    except ValueError:
        raise ConfigError(
            f"{name}={value!r} is not valid: Scrapy takes a plain number. Example: {name}=60"
        ) from None


def _check_writable(path: Path) -> None:
    """Scrapy opens an output file at the first item, by when that item is lost."""
    existing = next(part for part in (path, *path.absolute().parents) if os.path.lexists(part))
    is_right_kind = existing.is_dir() != (existing == path)
    if not (is_right_kind and os.access(existing, os.W_OK)):
        raise ConfigError(f"Cannot write to {path}. Name a file in a folder that you may write to.")

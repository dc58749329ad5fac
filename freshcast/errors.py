"""Errors that the user can fix. Each message names the cause and the fix."""


class FreshcastError(Exception):
    """Base of every error that is shown as a plain message."""


class ConfigError(FreshcastError):
    """A setting or the site list is wrong."""


class StoreError(FreshcastError):
    """The database cannot be opened, read or written."""


class DataError(FreshcastError):
    """A trace or a graph cannot be read, or cannot answer what was asked."""

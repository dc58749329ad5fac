"""Errors that the user can fix. Each message names the cause and the fix."""


class FreshcastError(Exception):
    """Base of every error that is shown as a plain message."""


class ConfigError(FreshcastError):
    """A setting or the site list is wrong."""


class StoreError(FreshcastError):
    """The database cannot be opened, read or written."""


class OutageError(StoreError):
    """The database is out of reach, or has dropped this worker. Trying again later may work."""


class ConflictError(OutageError):
    """A transaction ran into another worker's, and was undone."""


class DataError(FreshcastError):
    """A trace or a graph cannot be read, or cannot answer what was asked."""

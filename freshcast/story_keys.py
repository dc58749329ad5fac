"""What the several addresses of one story have in common."""

import re

from freshcast.urls import without_tracking

TEXT_CLUE = "text "
"""Starts a key that stands for a story's text, and not for an address."""

_SCHEME = re.compile(r"^https?://")
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.I)
_AMP = re.compile(r"^amp\.|/amp(?=/|$)|[._]amp(?=\.html$|$)|[?&](?:amp(?:=\w*)?|outputType=amp)$")
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[/_-]\d\d?(?:[/_-]\d\d?)?|[01]\d[0-3]\d)?(?!\d)")
_ID_PARAMETER = re.compile(r"(?:p|n|article|story|(?!s(?:ess\w*)?id|uid)\w*(?:id|nr|no))=", re.I)
_NUMBERED_FOLDER = re.compile(r"/[^/]*\d[^/]*/(?=[^/]+$)")
_NUMBER_AS_FOLDER = re.compile(r"/\d+/[^/]+$")
_LEADING_ID = re.compile(r"/\d+(?=[-_,][^/]*[a-z][^/]*$)")
_TRAILING_ID = re.compile(r"(?<=[a-z])[-_,](?:[a-z]{0,3}\d{4,}|[0-9a-f-]{36})(?:\.\w+)?$")


def story_key(url: str) -> str:
    """What all the spellings of one page's address share.

    The database is keyed by it, so a change here needs a migration.
    """
    address, _, query = without_tracking(_SCHEME.sub("", url)).partition("?")
    if "%" in address:
        address = _ESCAPE.sub(lambda escape: escape[0].upper(), address)
    pairs = "&".join(sorted(filter(None, query.split("&"))))
    address = address.removeprefix("www.").rstrip("/")
    return f"{address}{'' if '/' in address else '/'}?{pairs}" if pairs else address


def without_amp(key: str) -> str:
    """The `story_key` of the page that this would be the AMP copy of."""
    return _AMP.sub("", key)


def family_of(url: str) -> str:
    """The part of a URL that would stay if its slug or its idle parameters changed."""
    address, _, query = story_key(url).partition("?")
    if ids := [pair for pair in query.split("&") if _ID_PARAMETER.match(pair)]:
        return f"{address}?{'&'.join(ids)}"
    host, slash, path = address.partition("/")
    path = slash + path
    undated = _DATE.sub(lambda date: "_" * len(date[0]), path)
    if not _NUMBER_AS_FOLDER.search(undated) and (match := _TRAILING_ID.search(undated)):
        return f"{host}/*{path[match.start() :]}"
    if match := _NUMBERED_FOLDER.search(undated) or _LEADING_ID.search(undated):
        return f"{host}{path[: match.end()]}*"
    return address


def serial_numbers(key: str) -> list[str]:
    """The numbers in a `story_key`, other than its host's and its date."""
    return re.findall(r"\d+", _DATE.sub("", key.partition("/")[2]))

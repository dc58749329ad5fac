"""The site list: addresses given directly, or in a text file with one a line."""

import ipaddress
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from freshcast.errors import ConfigError
from freshcast.records import Site
from freshcast.tables import encoding_of
from freshcast.urls import host_of, site_name_of, web_url

_EXAMPLE = "Example: sites=sites.txt, or sites=https://example.com/,example.org (FRESHCAST_SITES)"
# "sites.txt" is a well-formed domain name, but nobody means it as one.
_FILE_NAME = re.compile(r"^[./~\\]|^[a-z]:[\\/]|^[^/]*\.(?:txt|text|csv|tsv|toml|opml|list|lst)$")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))


@dataclass(frozen=True, slots=True)
class SiteList:
    sites: list[Site]
    problems: list[str]
    """Entries that were skipped, each with its place and the reason."""


def read_sites(given: object) -> SiteList:
    """Read a file's name, addresses joined by commas, or a list of either.

    Listings on one host form one site. A bad entry is reported, and the rest load.

    Raises:
        ConfigError: a file cannot be read, or no entry is usable.
    """
    listings: dict[str, dict[str, str]] = {}
    problems = []
    sources = given if isinstance(given, list | tuple) else [given]
    for place, entry in _entries(map(str, sources)):
        if url := _listing_url(entry):
            # The same page with and without "www." or TLS is a repeat; the first spelling wins.
            page = url.split("/", 3)[3].rstrip("/")
            listings.setdefault(site_name_of(url), {}).setdefault(page, url)
        else:
            shown = re.sub(r"(?<=//)[^/]*@", "…@", entry)[:100]
            problems.append(
                f"{place}{shown!r} is not a web address such as example.com or "
                "https://example.com/news."
            )
    if not listings:
        raise ConfigError(" ".join(["No site to crawl.", *problems[:3], _EXAMPLE]))
    return SiteList([Site(name, (*urls.values(),)) for name, urls in listings.items()], problems)


def _entries(sources: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each address as it was typed, after a note of where."""
    for source in sources:
        pieces = [source] if _is_file(source) else source.split(",")
        for piece in filter(None, map(str.strip, pieces)):
            if not _is_file(piece):
                yield "", piece
                continue
            for number, line in enumerate(re.split(r"\r\n|\r|\n", _read_text(piece)), start=1):
                text = _COMMENT.sub("", line.translate(_INVISIBLE))
                # Spreadsheets add quotes and trailing separators to a single column.
                if entry := text.strip().rstrip(",;").strip().strip("\"'"):
                    yield f"{piece}, line {number}: ", entry


def _is_file(name: str) -> bool:
    if "://" in name:
        return False
    # os.path, unlike Path, answers False for a name that is too long, such as a list of domains.
    is_present = os.path.exists(name) and not os.path.isdir(name)  # noqa: PTH110, PTH112
    return is_present or ("," not in name and bool(_FILE_NAME.search(name.lower())))


def _read_text(name: str) -> str:
    try:
        data = Path(name).expanduser().read_bytes()
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ConfigError(f"Cannot read the site list {name}: {reason}. {_EXAMPLE}") from None
    return data.decode(encoding_of(data, is_whole=True), "replace")


def _listing_url(entry: str) -> str | None:
    has_scheme = "://" in entry.partition("?")[0]
    # A space or an "@" means prose, an e-mail address or credentials, which are not supported.
    if re.search(r"\s|^(?:\w+://)?[^/]*@|[,;]https?://", entry):
        return None
    url = web_url(entry if has_scheme else f"https://{entry}")
    if url is None or has_scheme:
        return url
    host = host_of(url)
    if host == "localhost" or _is_ip_address(host):
        return web_url(f"http://{entry}")
    return url if re.search(r"\.[a-z][a-z0-9-]+$", host) else None


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True

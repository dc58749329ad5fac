"""What a URL names: its one spelling, its host, and the site that it belongs to."""

import re
from functools import lru_cache
from urllib.parse import urljoin, urlsplit, urlunsplit

from w3lib.url import safe_url_string

MAX_URL_LENGTH = 2000

_DEFAULT_PORTS = {"http": 80, "https": 443}
_TRACKING = re.compile(r"(?:utm_\w+|fbclid|gclid|mc_[ce]id|wt_mc|at_\w+|ns_\w+)(?:=|$)", re.I)
_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}|[0-9a-f:.]*:[0-9a-f:.]*")


def web_url(reference: str, base: str = "") -> str | None:
    """`reference` as an absolute, ASCII, HTTP(S) URL without a fragment, or None if it is none."""
    try:
        parts = urlsplit(safe_url_string(urljoin(base, reference.strip())))
        host, port = (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host) or port == 0:
        return None
    # Credentials are dropped: they would end up in logs and exports.
    netloc = f"[{host}]" if ":" in host else host
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        netloc += f":{port}"
    url = urlunsplit((parts.scheme, netloc, parts.path or "/", parts.query, ""))
    return url if len(url) <= MAX_URL_LENGTH else None


def without_tracking(url: str) -> str:
    address, _, query = url.partition("?")
    kept = "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
    return f"{address}?{kept}" if kept else address


def host_of(url: str) -> str:
    """The host name, which is the unit of politeness."""
    # The planner asks for every story each hour, and parsing is slow.
    path_at = url.find("/", url.find("//") + 2)
    return _host_of_start(url if path_at < 0 else url[: path_at + 1])


@lru_cache(maxsize=1 << 16)
def _host_of_start(start: str) -> str:
    return urlsplit(start).hostname or ""


def origin_of(url: str) -> str:
    """Scheme, host and port, which is what one robots.txt governs."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def site_name_of(url: str) -> str:
    """The host without `www.`, with the port if the URL has one."""
    return urlsplit(url).netloc.removeprefix("www.")


def is_on_site(url: str, listing_url: str) -> bool:
    """Whether `url` is on the listing's host or a subdomain of it. Both come from `web_url`."""
    name, site = site_name_of(url), site_name_of(listing_url)
    return name == site or name.endswith(f".{site}")

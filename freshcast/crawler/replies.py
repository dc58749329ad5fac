"""Scrapy's responses and errors, as replies."""

import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from scrapy import exceptions
from scrapy.http import Response

from freshcast.crawler.exchange import PrivateAddressError, Reply
from freshcast.terminal import printable

_OVERLOADED = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_FAULTS_OF_ONE_PAGE = (
    PrivateAddressError,
    exceptions.DownloadCancelledError,  # too large
    exceptions.IgnoreRequest,  # too large once decompressed
)
_PLAIN_WORDS = {
    exceptions.CannotResolveHostError: "its name does not resolve",
    exceptions.DownloadConnectionRefusedError: "connection refused",
    exceptions.DownloadTimeoutError: "timed out",
}


def from_response(response: Response) -> Reply:
    # Latin-1 keeps every byte, so that validators go back exactly as they came.
    headers = {
        name.decode("latin-1").lower(): values[-1].decode("latin-1").strip()
        for name, values in response.headers.items()
        if values
    }
    status = response.status
    return Reply(
        status=status,
        headers=headers,
        body=response.body,
        problem=f"HTTP {status}",
        host_in_trouble=status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _OVERLOADED,
        retry_after_s=retry_after_s(headers, time.time()) if status >= 300 else 0.0,
    )


def from_error(error: BaseException | None) -> Reply:
    problem = next((words for kind, words in _PLAIN_WORDS.items() if isinstance(error, kind)), None)
    if any(sign in repr(error) for sign in ("certificate verify failed", "VerificationError")):
        problem = "its TLS certificate is untrusted, expired or for another name"
    return Reply(
        problem=problem or printable(str(error) or type(error).__name__),
        host_in_trouble=not isinstance(error, _FAULTS_OF_ONE_PAGE),
    )


def retry_after_s(headers: dict[str, str], now: float) -> float:
    """The wait that Retry-After asks for, in seconds or as a date; zero if it asks for none."""
    value = headers.get("retry-after", "")
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return float(value)
    if (until := http_date(value)) is None:
        return 0.0
    # The server's own clock is the one that its date refers to.
    server_now = http_date(headers.get("date", ""))
    return max(0.0, until - (now if server_now is None else server_now))


def http_date(value: str) -> float | None:
    try:
        moment = parsedate_to_datetime(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None

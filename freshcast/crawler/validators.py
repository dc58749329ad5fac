"""Conditional requests, and the audits that catch a server whose 304 answers are false."""

import hashlib
from dataclasses import replace
from http import HTTPStatus

from freshcast.crawler.exchange import Chain, Reply
from freshcast.crawler.replies import http_date
from freshcast.records import FetchHints
from freshcast.timeunits import HOUR

_ANSWERS_BETWEEN_AUDITS = 4
_LONGEST_UNAUDITED_S = 6 * HOUR
_STRIKES_TO_DISTRUST = 2
_LONGEST_VALIDATOR = 1000


def conditions(known: FetchHints, url: str, now: float) -> dict[str, bytes]:
    """The headers that make a request conditional; none for an audit."""
    is_overdue = known.not_modified and now - (known.read_at or 0) > _LONGEST_UNAUDITED_S
    is_audit = is_overdue or known.not_modified >= _ANSWERS_BETWEEN_AUDITS
    if is_audit or known.answered_url != url or known.strikes >= _STRIKES_TO_DISTRUST:
        return {}
    headers = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
    return {name: value.encode("latin-1") for name, value in headers.items() if value}


def after_reply(known: FetchHints, chain: Chain, reply: Reply, now: float) -> FetchHints | None:
    """The hints after a reply that gave or confirmed the page; None after any other."""
    etag, last_modified = (_validator(reply, name) for name in ("etag", "last-modified"))
    # Nothing is ever modified since a date in the future.
    if (http_date(last_modified or "") or 0) > now + HOUR:
        last_modified = None
    if reply.status == HTTPStatus.NOT_MODIFIED and known.answered_url == chain.url:
        return replace(
            known,
            location=chain.location,
            etag=etag or known.etag,
            last_modified=last_modified or known.last_modified,
            not_modified=known.not_modified + 1,
            problem=None,
        )
    if not HTTPStatus.OK <= reply.status < HTTPStatus.MULTIPLE_CHOICES:
        return None
    return replace(
        known,
        location=chain.location,
        answered_url=chain.url,
        etag=etag,
        last_modified=last_modified,
        body_digest=hashlib.sha256(reply.body).hexdigest()[:32],
        read_at=now,
        not_modified=0,
        problem=None,
    )


def may_have_hidden_change(known: FetchHints, chain: Chain) -> bool:
    """Of a change that has just been found: whether the 304 answers before may have been false."""
    return bool(known.not_modified) and not chain.is_conditional


def after_change(known: FetchHints, new: FetchHints, chain: Chain) -> FetchHints:
    """A change that only an audit finds may be chance. Two in a row, or unmoved validators, not."""
    if chain.is_conditional:
        return replace(new, strikes=0)
    if not may_have_hidden_change(known, chain):
        return new
    is_frozen = (known.etag, known.last_modified) == (new.etag, new.last_modified)
    return replace(new, strikes=_STRIKES_TO_DISTRUST if is_frozen else known.strikes + 1)


def _validator(reply: Reply, name: str) -> str | None:
    value = reply.headers.get(name, "")
    return value if 0 < len(value) <= _LONGEST_VALIDATOR and min(value) >= " " else None

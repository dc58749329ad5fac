"""The times that pages and feeds claim."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime

# Feeds are meant to name months in English, but many follow their server's locale.
_MONTHS = {
    spelling: english
    for english, spellings in {
        "Jan": "jan ene gen sty oca янв jän",
        "Feb": "feb fev fév lut şub фев",
        "Mar": "mar mär mrz maa mrt мар",
        "Apr": "apr abr avr kwi nis апр",
        "May": "may mai mag mei maj мая май",
        "Jun": "jun giu cze haz июн juin",
        "Jul": "jul lug lip tem июл juil",
        "Aug": "aug ago aoû aou sie ağu agu авг",
        "Sep": "sep set wrz eyl сен",
        "Oct": "oct out okt ott paź eki окт",
        "Nov": "nov lis kas ноя",
        "Dec": "dec dez dic déc gru ara des дек",
    }.items()
    for spelling in spellings.split()
}
# Only names with one meaning: IST, for one, is Indian, Irish and Israeli time.
_ZONE_HOURS = {
    **{"-0000": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"MSK": 3, "WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11},
    **{"NZST": 12, "NZDT": 13, "BRT": -3},
}
_DAY_MONTH_YEAR = re.compile(r"(\d{1,2})\.?[ -]+([^\W\d]{3,})\.?,?[ -]+(\d{2,4}),? +(.*)")
_COLON_OFFSET = re.compile(r"\s*(?:GMT|UTC)?([+-]\d\d):?(\d\d)$")
_DATE_ONLY = re.compile(r"\d{4}-\d\d-\d\d")
_LONGEST = 80


def claimed_time(text: str | None, zone: tzinfo | None) -> datetime | None:
    """An ISO 8601 or RFC 822 time, in UTC. Without a zone of its own it needs the site's."""
    text = " ".join((text or "")[:_LONGEST].split())
    moment = None if _DATE_ONLY.fullmatch(text) else _iso(text) or _rfc_822(text)
    if moment is None or not 1970 < moment.year < 3000:  # far-off years are placeholders
        return None
    if moment.tzinfo is None:
        hours = _ZONE_HOURS.get(text.rpartition(" ")[2].upper())
        zone = zone if hours is None else timezone(timedelta(hours=hours))
        return moment.replace(tzinfo=zone).astimezone(UTC) if zone else None
    return moment.astimezone(UTC)


def rough_time(text: str | None) -> datetime | None:
    """The same to within a day, which is enough to tell an archive's entries from today's."""
    text = (text or "").strip()
    return claimed_time(f"{text}T12:00" if _DATE_ONLY.fullmatch(text) else text, UTC)


def _iso(text: str) -> datetime | None:
    spelled = re.sub(r" ?(?:UTC|GMT|z)$", "Z", text).replace("/", "-")
    with suppress(ValueError):
        return datetime.fromisoformat(re.sub(r" (?=[+-]\d)| [A-Z]{3,4}$", "", spelled))
    return None


def _rfc_822(text: str) -> datetime | None:
    if match := _DAY_MONTH_YEAR.search(text):
        day, name, year, rest = match.groups()
        month = _MONTHS.get(name[:4].lower()) or _MONTHS.get(name[:3].lower())
        text = f"{day} {month} {year} {rest}"
    with suppress(ValueError, OverflowError, IndexError):
        return parsedate_to_datetime(_COLON_OFFSET.sub(r" \1\2", text))
    return None

"""The headline, text and claimed date of a story."""

import re
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from lxml.html import HtmlElement

from freshcast.pages.decoding import decode
from freshcast.urls import web_url, without_tracking

with warnings.catch_warnings():
    # trafilatura probes for SOCKS support, for a downloader that is never used here.
    warnings.filterwarnings("ignore", message="SOCKS support")
    import trafilatura
    from trafilatura.metadata import extract_title
    from trafilatura.settings import Document

# A wall is a short page about consent or scripts; a real story on those subjects is longer.
_LONGEST_WALL = 600
_WALL = re.compile(
    r"\b(?:we|site|website) uses? cookies|accept (?:all )?cookies|cookie (?:settings|policy)"
    r"|(?:enable|turn on) (?:javascript|js)\b|verify (?:that )?you are (?:a )?human",
    re.IGNORECASE,
)
_LONGEST_TEASER = 500
_OPENING_LENGTH = 60
_MOST_LINKS = 500
_HEADINGS = "self::h2 or self::h3 or self::h4 or self::h5"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_ITEM_TIMES = "//*[@itemprop=$key]/@content | //*[@itemprop=$key]/@datetime"


@dataclass(frozen=True, slots=True, kw_only=True)
class Article:
    """One version of a story."""

    title: str
    text: str
    published_at: datetime | None = None
    """What the page claims, in UTC; None if it gives no time with a zone."""
    links: tuple[str, ...] = ()
    """Where the links in the story's own paragraphs lead, in order, each once."""
    modified_at: datetime | None = None
    """When the page claims to have last changed, on the same terms as `published_at`."""


def read_article(body: bytes, url: str, *, content_type: str | None = None) -> Article | None:
    """Read the story in an HTML page; None for a wall or a page without text.

    `content_type` is the HTTP header, which may name the encoding.
    """
    tree = trafilatura.load_html(decode(body, content_type))
    if tree is None:
        return None
    published_at, modified_at = _claimed_time(tree, "published"), _claimed_time(tree, "modified")
    title = " ".join(_CONTROLS.sub(" ", _title(tree)).split())
    _drop_teasers(tree)
    linking = _linking_paragraphs(tree, url)
    document = trafilatura.bare_extraction(tree, url=url, fast=True, include_comments=False)
    if not isinstance(document, Document):
        return None
    text = _CONTROLS.sub("", document.text or "").strip()
    if not text or (len(text) <= _LONGEST_WALL and _WALL.search(text)):
        return None
    packed = "".join(text.split())
    links = dict.fromkeys(link for opening, link in linking if opening in packed)
    return Article(
        title=title,
        text=text,
        published_at=published_at,
        links=tuple(links),
        modified_at=modified_at,
    )


def _linking_paragraphs(tree: HtmlElement, url: str) -> list[tuple[str, str]]:
    """Each link in a paragraph, after that paragraph's opening without white space.

    The opening tells afterwards whether the paragraph was part of the story.
    """
    found = []
    for paragraph in tree.xpath("//p[.//a[@href]]"):
        if opening := "".join(paragraph.text_content().split())[:_OPENING_LENGTH]:
            targets = (web_url(reference, url) for reference in paragraph.xpath(".//a/@href"))
            found += [(opening, without_tracking(target)) for target in targets if target]
        if len(found) >= _MOST_LINKS:
            break
    return found[:_MOST_LINKS]


def _title(tree: HtmlElement) -> str:
    """The headline that readers see, where the page has just one."""
    headlines = [text for h1 in tree.iter("h1") if (text := h1.text_content().strip())]
    shared = tree.xpath("string(//meta[@property='og:title']/@content)").strip()
    # On some sites the one h1 is the masthead, which is shorter than any headline.
    if len(headlines) == 1 and 2 * len(headlines[0]) >= len(shared):
        return headlines[0]
    return str(shared or extract_title(tree) or "")


def _drop_teasers(tree: HtmlElement) -> None:
    """Remove cards that advertise other stories: they rotate while this story stays the same."""
    for card in tree.xpath(f"//article[not(.//h1)][.//*[{_HEADINGS}]//a or .//a//*[{_HEADINGS}]]"):
        if len(" ".join(card.text_content().split())) <= _LONGEST_TEASER:
            card.drop_tree()


def _claimed_time(tree: HtmlElement, event: Literal["published", "modified"]) -> datetime | None:
    tag, key = f"article:{event}_time", f"date{event.title()}"
    claims = tree.xpath("//meta[@property=$tag or @name=$tag]/@content", tag=tag)
    claims += tree.xpath(_ITEM_TIMES, key=key)
    for script in tree.xpath("//script[@type='application/ld+json']/text()"):
        claims += re.findall(rf'"{key}"\s*:\s*"([^"]{{10,40}})"', script)
    for claim in claims:
        try:
            moment = datetime.fromisoformat(claim.strip())
        except ValueError:
            continue
        # Without a zone the moment is unknown; far-off years are placeholders.
        if moment.tzinfo and 1970 < moment.year < 3000:
            return moment.astimezone(UTC)
    return None

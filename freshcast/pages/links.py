"""The links on a listing that lead to stories."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from freshcast.pages.decoding import decode
from freshcast.pages.words import WORD
from freshcast.urls import is_on_site, site_name_of, web_url, without_tracking

_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|webp|avif|svg|ico|pdf|zip|gz|mp[34]|css|js|json|xml|rss|atom|ics)$"
)
_INDEX_OR_SERVICE = re.compile(
    r"/(?:tags?|topics?|them(?:a|en)|categor(?:y|ies)|sections?|authors?|autor(?:en)?|by|profiles?"
    r"|search|login|signin|register|account|subscri(?:be|ptions?)|abo|newsletters?|help|about"
    r"|(?:about|contact)[-_]?us|contact|privacy(?:-policy)?|terms(?:-of-\w+)?|feeds?|rss|page"
    r"|impressum|kontakt)(?:/|\.\w+$|$)"
)
_SERVICE_HOST = re.compile(r"(?:help|support|shop|store|accounts?|login|subscribe|abo|jobs)\.")
_DATE = re.compile(r"(?<!\d)20\d\d[/_-]?(?:[01]?\d|[a-z]{3})[/_-](?:[0-3]?\d[/_-])?(?=[^/]*[^\d/])")
_IDENTIFIER = re.compile(r"\d{5,}|(?<![a-z0-9])(?=(?:[a-z]*\d){2})[a-z0-9]{10,}")
_ID_PARAMETER = re.compile(r"(?:^|&)(?:p|\w*id|article|story)=\w*\d", re.I)
_ANCESTORS_CHECKED = 40
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5"})


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """A link to a story."""

    url: str


def find_links(body: bytes, url: str, *, content_type: str | None = None) -> list[Link]:
    """The story links of an HTML listing, in page order, each once.

    Only links to the listing's host and its subdomains count. `content_type` is the HTTP header,
    which may name the encoding.
    """
    listing = web_url(url)
    if listing is None:
        raise ValueError(f"{url!r} is not an HTTP(S) URL; give the address that the page came from")
    page = LexborHTMLParser(decode(body, content_type))
    base_tag = page.css_first("base[href]")
    base = (base_tag and web_url(base_tag.attributes["href"] or "", listing)) or listing

    anchors_by_reference: dict[str, list[LexborNode]] = {}
    for anchor in page.css("a[href]"):
        anchors_by_reference.setdefault(anchor.attributes["href"] or "", []).append(anchor)
    stories: dict[str, None] = {}
    for reference, anchors in anchors_by_reference.items():
        target = web_url(reference, base)
        if target and is_on_site(target, listing):
            target = without_tracking(target)
            if target != listing and _is_story(target, listing, anchors):
                stories[target] = None
    return [Link(url=story) for story in stories]


def _is_story(url: str, listing: str, anchors: list[LexborNode]) -> bool:
    """Weigh the URL's shape against how the page presents the link."""
    parts = urlsplit(url)
    path = unquote(parts.path).lower().rstrip("/")
    has_id = bool(_IDENTIFIER.search(path) or _ID_PARAMETER.search(parts.query))
    if not (path or has_id) or _FILE.search(path) or _INDEX_OR_SERVICE.search(path):
        return False
    if _SERVICE_HOST.match(site_name_of(url).removesuffix(site_name_of(listing))):
        return False
    if _DATE.search(path):
        return True
    slug = path.rpartition("/")[2]
    slug_words = len(WORD.findall(re.sub(r"\.\w+$", "", slug)))
    shape = 2 * has_id + (slug_words >= 4) + (slug_words >= 6) + bool(re.search(r"\d", slug))
    return any(shape + _prominence(anchor) >= 2 for anchor in anchors)


def _prominence(anchor: LexborNode) -> int:
    """How much a link looks like a headline; negative in menus and footers."""
    tags = set()
    node = anchor.parent
    for _ in range(_ANCESTORS_CHECKED):
        if node is None:
            break
        tags.add(node.tag)
        node = node.parent
    text = anchor.text(separator=" ").strip() or anchor.attributes.get("title") or ""
    words = len(WORD.findall(text[:200]))
    score = (words >= 4) + (words >= 5 and len(text) >= 20)
    if "article" in tags:
        return score + 1
    if "nav" in tags or "footer" in tags:
        return score - 2
    return score + bool(tags & _HEADINGS)

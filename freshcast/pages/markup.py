"""An HTML page's bytes as a tree, within the limits."""

import re

from selectolax.lexbor import LexborHTMLParser

from freshcast.pages import limits

_DEPTH_PARSED_QUICKLY = 8000
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def parse_html(html: bytes) -> LexborHTMLParser:
    """`html` is UTF-8."""
    limits.check_count(len(html), limits.LARGEST_PAGE, "bytes")
    limits.check_nesting(html, tolerated=_DEPTH_PARSED_QUICKLY)
    return LexborHTMLParser(html)


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def one_line(text: str) -> str:
    return " ".join((text if text.isprintable() else _CONTROLS.sub(" ", text)).split())

"""An HTML page's bytes as a tree, within the limits."""

import re

from selectolax.lexbor import LexborHTMLParser

from freshcast.pages.limits import check_markup

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def parse_html(html: bytes) -> LexborHTMLParser:
    """`html` is UTF-8."""
    check_markup(html)
    return LexborHTMLParser(html)


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def one_line(text: str) -> str:
    return " ".join((text if text.isprintable() else _CONTROLS.sub(" ", text)).split())

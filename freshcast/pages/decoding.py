"""A page's bytes as text."""

from contextlib import suppress

from charset_normalizer import from_bytes
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom


def decode(body: bytes, content_type: str | None) -> str:
    """Try the byte-order mark, UTF-8, what the server and the page declare, and last a guess."""
    bom_encoding, bom = read_bom(body)
    if bom_encoding and bom:
        return body[len(bom) :].decode(bom_encoding, "replace")
    # Other encodings are almost never valid UTF-8 by accident, while declarations are often wrong.
    with suppress(UnicodeDecodeError):
        return body.decode("utf-8")
    lenient = body.decode("utf-8", "replace")
    if _is_mostly_intact(lenient):
        return lenient
    for declared in (http_content_type_encoding(content_type), html_body_declared_encoding(body)):
        if declared and not declared.startswith("utf"):
            with suppress(LookupError, UnicodeError):  # names such as "hex" are no text encodings
                return body.decode(declared, "replace")
    guess = from_bytes(body).best()
    return str(guess) if guess else lenient


def _is_mostly_intact(text: str) -> bool:
    """True of UTF-8 with a few stray bytes, as where a teaser was cut inside a character."""
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.count("\N{REPLACEMENT CHARACTER}") < 0.05 * non_ascii

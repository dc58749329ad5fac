"""A page's bytes as text."""

import codecs
import re
from contextlib import suppress
from itertools import islice

from charset_normalizer import from_bytes
from ftfy import fix_encoding
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

_WESTERN = "cp1252"
# What a page on the web can be in, most common first. Others only draw wrong guesses.
_GUESSES = [
    *(_WESTERN, "cp1251", "gb18030", "cp932", "cp949", "cp1250", "iso8859_2", "euc_jp", "big5"),
    *("cp1256", "cp1254", "cp874", "cp1255", "cp1253", "iso8859_7", "cp1257", "koi8_r"),
]
_PIECE_BYTES = 1 << 15
_SAMPLED_RUNS = 60
_NON_ASCII = re.compile(rb"[\x80-\xff][^<>]{0,200}+[^<> ]{0,2000}+")
# Western text has few accented letters in a row, and no symbols or thorns inside its words.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff]{4}|(?:[\x81-\x9f\xa1-\xff].){4}(?<=[\x80-\xff]{2})"
    rb"|[a-z][\xa1-\xac\xb1-\xb3\xb6\xb9\xbc-\xbf\xf0\xfd\xfe][a-z]"
)
_TWICE_ENCODED = re.compile("[\xc2-\xef][\x80-\xbf\u0152-\u02dc\u2013-\u2122]")
_CLEAR_LIKENESS = 0.3
_MARGIN = 0.2


def as_utf8(body: bytes, content_type: str | None) -> bytes:
    """Try the byte-order mark, UTF-8, what the server and the page declare, and last a guess."""
    bom_encoding, bom = read_bom(body)
    if bom_encoding and bom:
        return body[len(bom) :].decode(bom_encoding, "replace").encode()
    if b"\x1b" in body and b"\x1b$B" in body and body.isascii():
        return body.decode("iso2022_jp", "replace").encode()
    # Other encodings are almost never valid UTF-8 by accident, while declarations are often wrong.
    if _is_utf8(body):
        return body
    text = body.decode(errors="replace")
    if not _is_mostly_intact(text):
        encoding = _legacy_encoding(body, _declared(body, content_type))
        text = body.decode(encoding or "utf-8", "replace")
    return text.encode(errors="replace")


def mended(text: str) -> str:
    """Undo UTF-8 that was read as Latin-1 on its way to the page, as in "cafÃ©"."""
    return fix_encoding(text) if _TWICE_ENCODED.search(text) else text


def _is_utf8(body: bytes) -> bool:
    """In pieces, which is twice as fast: most are plain ASCII, and none needs much memory."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(body), _PIECE_BYTES):
            decoder.decode(body[start : start + _PIECE_BYTES])
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _is_mostly_intact(text: str) -> bool:
    """True of UTF-8 with a few stray bytes, as where a teaser was cut inside a character."""
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.count("\N{REPLACEMENT CHARACTER}") < 0.05 * non_ascii


def _declared(body: bytes, content_type: str | None) -> list[str]:
    """Latin-1 comes last, since servers claim it by default."""
    names = []
    for name in (http_content_type_encoding(content_type), html_body_declared_encoding(body)):
        with suppress(LookupError, UnicodeError):  # names such as "hex" are no text encodings
            if name and not name.startswith("utf") and b"<a>".decode(name) == "<a>":
                names.append(codecs.lookup(name).name)
    return sorted(names, key=_WESTERN.__eq__)


def _legacy_encoding(body: bytes, declared: list[str]) -> str | None:
    """A declared encoding, unless the text is clearly more like a language in another."""
    runs = islice(_NON_ASCII.finditer(body), _SAMPLED_RUNS)
    # Only the words around what is not ASCII, or the markup would drown them out.
    sample = b" ".join(
        body[max(0, r.start() - 30) : r.start()].split(b">")[-1] + r[0] for r in runs
    )
    if set(declared) <= {_WESTERN} and len(_NOT_WESTERN.findall(sample)) < 2:
        return _WESTERN
    scores = {name: _likeness(sample, name) for name in declared}
    if declared and declared[0] != _WESTERN and scores[declared[0]] > _CLEAR_LIKENESS:
        return declared[0]
    scores |= {name: _likeness(sample, name) for name in _GUESSES if name not in scores}
    best = max(scores, key=scores.__getitem__)
    fitting = (name for name in declared if scores[name] >= scores[best] - _MARGIN)
    return next(fitting, best if scores[best] > -1 else None)


def _likeness(sample: bytes, encoding: str) -> float:
    """From -1, for bytes that are no text in this encoding, to 1 for those of a known language."""
    match = from_bytes(sample, cp_isolation=[encoding], threshold=0.5, enable_fallback=False).best()
    return -1.0 if match is None else max(-0.99, match.coherence - 3 * match.chaos)

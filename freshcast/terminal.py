"""Keeps text from the web as text in a terminal or a log."""


def printable(text: str, limit: int = 300) -> str:
    """One line of at most `limit` characters, with anything a terminal would act on escaped."""
    line = " ".join(text.split())
    if len(line) > limit:
        line = f"{line[: limit - 1]}…"
    return escaped(line)


def escaped(text: str) -> str:
    """The whole text, with anything a terminal would act on escaped, line breaks included."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""Pure functions from a page's bytes to its links, its article, and what changed in it."""

from freshcast.pages.article import Article, read_article
from freshcast.pages.change import Change, compare
from freshcast.pages.listed import Link
from freshcast.pages.listings import find_links

__all__ = ["Article", "Change", "Link", "compare", "find_links", "read_article"]

import csv
import tarfile
from collections import Counter
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freshcast.pages import Article, compare, find_links, read_article
from freshcast.urls import is_on_site, web_url
from tests.support.web import front_page, story_page

HOME = "https://www.paper.test/"


def links(html, url=HOME):
    return [link.url for link in find_links(html.encode(), url)]


def read(html, encoding="utf-8", **options):
    return read_article(html.encode(encoding), f"{HOME}story", **options)


def change(old, new):
    return compare(Article(title="", text=old), Article(title="", text=new))


def test_story_links_come_in_order_once_each_without_menus_or_tracking():
    html = """
        <nav><a href="/world">World</a> <a href="/how-we-are-funded">How we are funded</a></nav>
        <a href="/2026/01/07/harbour?utm_source=home#top"><img></a>
        <a href="/news/article-884213">More</a>
        <h2><a href="/p">Fish market to move after council vote</a></h2>
        <a href="/2026/01/07/harbour">Harbour plan passes</a>
        <a href="/2026/01/">January</a> <a href="/tag/the-big-harbour-plan-row">Harbour</a>
        <a href="/2026/01/07/photo.jpg">Photo</a> <a href="?p=812&amp;utm_medium=x">Read</a>
        <footer><a href="/privacy-policy">How we use the data that you give us</a></footer>"""
    expected = ["2026/01/07/harbour", "news/article-884213", "p", "?p=812"]
    assert links(html) == [HOME + path for path in expected]


def test_links_stay_on_the_host_and_its_subdomains():
    own = ["http://paper.test/a1", "https://sport.paper.test/a1"]
    foreign = [
        *("https://notpaper.test/a1", "https://paper.test.other.test/a1", "//paper.test:8080/a1"),
        *("https://paper.test@other.test/a1", "javascript:go(1)", "file:///a1", "http://[bad/a1"),
    ]
    assert links(front_page([*foreign, *own])) == own
    assert links(f'<base href="https://other.test/">{front_page(["/a1"])}') == []


@given(
    st.lists(st.text("htps:/\\.@#?%[]é0 \tpaer-", max_size=30) | st.text(max_size=20), max_size=8)
)
def test_any_reference_gives_a_clean_link_on_the_site_or_none(references):
    for url in links(front_page(references)):
        assert url.isascii()
        assert url.isprintable()
        assert is_on_site(url, HOME)
        assert web_url(url) == url


@given(st.binary(max_size=200), st.integers(0, 700))
def test_damaged_pages_give_printable_text_or_nothing(junk, cut):
    page = story_page(1).encode()
    article = read_article(page[:cut] + junk + page[cut:], HOME)
    assert article is None or (article.text and "\x1b" not in article.text + article.title)


def test_the_story_is_read_without_the_teasers_around_it():
    def with_teaser(headline):
        card = f'<article><h3><a href="/x">{headline}</a></h3><p>By {headline} desk</p></article>'
        return read(story_page(1, "The vote is in May.", after=card))

    article = with_teaser("Storm closes the bridge")
    assert article == with_teaser("School wins a prize")
    assert article.title == "Harbour plan 1 goes to a vote"
    assert article.text.endswith("The vote is in May.")


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<html><body></body></html>",
        "<html><body><p>We use cookies. Accept all?</p></body></html>",
    ],
)
def test_empty_pages_and_walls_are_no_story(html):
    assert read(html) is None


def test_only_links_in_the_storys_own_paragraphs_are_its_links():
    last = (
        'This follows <a href="/earlier?utm_source=x#top">the report</a> of last week on the quay.'
    )
    outside = '<footer><p>Read <a href="/other">another story</a></p></footer></body>'
    assert read(story_page(1, last).replace("</body>", outside)).links == (f"{HOME}earlier",)


def test_legacy_encodings_follow_the_header_or_the_page():
    sentence = "Совет примет решение о рыбном рынке до начала лета."
    page = story_page(1, sentence)
    declared = read(page.replace("utf-8", "windows-1251"), "cp1251")
    served = read(page, "koi8-r", content_type="text/html; charset=koi8-r")
    assert declared.text.endswith(sentence)
    assert served == declared == read(page, "utf-16")


@pytest.mark.parametrize(
    ("claim", "expected"),
    [("2026-01-07T09:00:00+08:00", "2026-01-07T01:00:00+00:00"), ("2026-01-07T09:00", None)],
)
def test_a_claimed_time_needs_a_zone(claim, expected):
    head = f'<script type="application/ld+json">{{"datePublished": "{claim}"}}</script>'
    published_at = read(story_page(1, head=head)).published_at
    assert (published_at and published_at.isoformat()) == expected


def test_the_cosine_is_that_of_the_word_counts():
    assert change("a a b", "a b c").similarity == pytest.approx(3 / 15**0.5)
    assert change("港口计划通过", "港口计划否决").similarity == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Smith beat Jones 3-1", "Jones beat Smith 1-3"),
        ("up +5%", "up −5%"),
        ("tell us", "tell US"),
    ],
)
def test_order_symbols_and_case_change_the_text_but_not_the_cosine(old, new):
    assert change(old, new).text_changed
    assert change(old, new).similarity == 1


@given(st.text())
def test_a_text_equals_itself_exactly_however_it_is_spaced(text):
    same = change(text, f" {text.replace(' ', chr(10) * 2)} ")
    assert (same.text_changed, same.similarity) == (False, 1)
    assert change(text, f"{text} zebra crossing").similarity < 1


def test_real_edits_are_caught_with_few_false_alarms(shared):
    folder = shared / "data/pages/versions"
    with tarfile.open(folder / "pages.tar.xz") as archive:
        bodies = {member.name: archive.extractfile(member).read() for member in archive}
    article = cache(lambda name: read_article(bodies[name], HOME))
    with (folder / "pairs.csv").open(encoding="utf-8") as file:
        outcomes = Counter(
            (pair["edited"], compare(article(pair["old"]), article(pair["new"])).text_changed)
            for pair in csv.DictReader(file)
        )
    assert outcomes["1", True] >= 24
    assert outcomes["0", True] <= 2

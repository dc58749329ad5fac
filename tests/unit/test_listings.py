import csv
import gzip
import json
import re
from collections import Counter
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freshcast import urls
from freshcast.pages import find_links
from freshcast.pages.dates import claimed_time
from freshcast.pages.listings import read_listing
from freshcast.urls import is_on_site, web_url, without_tracking
from tests.support.web import front_page, rss, sitemap

HOME = "https://www.paper.test/"
STORY, NOON = "https://other.test/a?x=1&copy=2", "2026-01-07T12:00:00+00:00"
FEEDS = {
    "rss": rss({"link": f"{STORY}&utm_source=rss", "pubDate": "Wed, 07 Jan 2026 13:00:00 +0100"}),
    "a bare ampersand": f"<rss><channel><item><title>A & B&nbsp;</title><link>{STORY}</link>"
    "<pubDate>Qua, 07 Jan 2026 09:00:00 -0300</pubDate></item></channel></rss>",
    "a guid alone": rss({"guid": STORY, "pubDate": "7 Jan 2026 12:00 GMT"}, {"guid": "1234"}),
    "rdf": '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
    'xmlns="http://purl.org/rss/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"><item>'
    f"<link><![CDATA[{STORY}]]></link><dc:date>{NOON}</dc:date></item></rdf:RDF>",
    "atom": '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://other.test/"><entry>'
    '<link rel="enclosure" href="a.mp3"/><link href="a?x=1&amp;copy=2"/>'
    f"<published>{NOON}</published></entry></feed>",
    "json": json.dumps({"items": [7, {"id": 1, "url": STORY, "date_published": NOON}, {}]}),
    "news sitemap": sitemap({STORY: NOON}, news=True),
    "sloppy sitemap": "Warning: x<br><!-- <html> -->\n"
    + sitemap({STORY: NOON}, news=True).replace("&amp;", "&").removesuffix("</urlset>"),
}


def links(html, url=HOME):
    return [link.url for link in find_links(html.encode(), url)]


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


def test_among_headlines_a_link_with_a_mere_label_is_a_standing_page():
    labels = [f'<a href="/our-pension-tool-{n}12345">Pensions</a>' for n in range(50)]
    stories = [f"{HOME}news/{n}" for n in range(50)]
    assert links(front_page(stories) + labels[0]) == stories
    assert len(links("".join(labels))) == 50


def test_sibling_hosts_count_only_where_the_page_is_their_common_front_page():
    def found(domain, hosts):
        stories = [f"https://{host}.{domain}/a{n}" for host in hosts for n in (1, 2)]
        return links(front_page(stories), f"https://news.{domain}/")

    assert len(found("paper.com", "abc")) == 6
    assert found("paper.com", "ab") == found("blogspot.com", "abc") == found("co.uk", "abc") == []


PIECES = "http:// https:// // / a.bc h.test:81 :80 . .. %2e %e9 % ? # & = ; @ x 1 é A - 0x7f.1"


@given(
    st.lists(st.sampled_from(PIECES.split()), max_size=6).map("".join),
    st.sampled_from(["", "https://a.bc/d/e?f", "http://h.test:81/"]),
)
def test_the_quick_reading_of_plain_references_agrees_with_the_general_one(reference, base):
    assert web_url(reference, base) == urls._any_web_url(reference, base)


@pytest.mark.parametrize("save", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
@pytest.mark.parametrize("kind", FEEDS)
def test_a_feed_or_sitemap_is_known_by_its_content(kind, save):
    [link] = find_links(save(FEEDS[kind]), HOME, content_type="text/html")
    assert (link.url, link.published_at.isoformat()) == (STORY, NOON)


@given(st.sampled_from(list(FEEDS.values())), st.binary(max_size=20), st.integers(0, 300))
def test_a_damaged_feed_gives_clean_links_or_none(feed, junk, cut):
    found = find_links(feed.encode()[:cut] + junk + feed.encode()[cut:], HOME)
    assert all(web_url(link.url) == link.url for link in found)


def test_an_index_and_a_page_name_further_listings_and_a_sitemap_drops_what_is_no_story():
    index = read_listing(sitemap({f"{HOME}a.xml": NOON}, kind="sitemap").encode(), HOME)
    assert (index.links, [part.url for part in index.listings]) == ([], [f"{HOME}a.xml"])
    pages = [HOME, f"{HOME}tag/fish", f"{HOME}fish"]
    assert links(sitemap(dict.fromkeys(pages))) == pages[2:]


@pytest.mark.parametrize("root", ["rss", "urlset"])
def test_entities_are_never_expanded(root, tmp_path):
    (tmp_path / "secret").write_text("EXPANDED")
    body = {
        "rss": rss({"link": f"{HOME}REF", "title": "REF"}),
        "urlset": sitemap({f"{HOME}REF": None}),
    }
    declared = f'<!ENTITY a "EXPANDED">\n<!ENTITY b SYSTEM "{(tmp_path / "secret").as_uri()}">'
    document = body[root].rpartition("?>")[2].replace("REF", "x&a;&b;")
    [link] = find_links(f"<!DOCTYPE {root} [\n{declared}\n]>\n{document}".encode(), HOME)
    assert "EXPANDED" not in link.url + link.title


@pytest.mark.parametrize(
    "make",
    [
        lambda: rss(*["/a"] * 10_001),
        lambda: "<urlset>" + "<url></url>" * 100_001,
        lambda: '{"items":' + "[" * 100_000,
        lambda: "<div>" * 100_000,
        lambda: "<rss><channel>" + "<div>" * 100_000,
        lambda: "<p " + " ".join(f"a{n}=1" for n in range(6000)) + ">",
    ],
)
def test_a_listing_past_a_limit_gives_no_links_and_a_warning(make, caplog):
    assert links(make()) == []
    assert f"Cannot read {HOME}" in caplog.text


@pytest.mark.parametrize(
    ("claim", "zone", "expected"),
    [
        ("Wed, 07 Jan 2026 07:00:00 EST", None, NOON),
        ("Wed, 07 Jan 2026 12:00:00 -0000", "Asia/Tokyo", NOON),
        ("Mi, 07 Jän 2026 13:00:00 CET", None, NOON),
        ("07 Jan 2026 17:30:00 +05:30", None, NOON),
        ("2026/01/07 21:00:00 +0900", None, NOON),
        ("2026-01-07 20:00", "Asia/Shanghai", NOON),
        ("Wed, 07 Jan 2026 17:30:00 IST", "Asia/Kolkata", NOON),
        ("Wed, 07 Jan 2026 17:30:00 IST", None, None),
        ("2026-01-07", "UTC", None),
        ("0001-01-01T00:00:00Z", None, None),
    ],
)
def test_a_claimed_time_is_in_utc_or_unknown(claim, zone, expected):
    moment = claimed_time(claim, zone and ZoneInfo(zone))
    assert (moment and moment.isoformat()) == expected


@given(st.text("0123456789-+:/ TZJanGM,", max_size=32))
def test_any_text_is_a_time_or_none(text):
    moment = claimed_time(text, ZoneInfo("Asia/Tokyo"))
    assert moment is None or not moment.utcoffset()


def test_every_real_feed_and_sitemap_gives_all_of_its_entries(shared):
    for path in (shared / "data/pages/feeds").glob("[fns]*"):
        body = path.read_bytes()
        listed = read_listing(body, HOME)
        ends = Counter(re.findall(rb"</(item|entry|loc)>", body))
        assert len(listed.links or listed.listings) >= 0.9 * ends.total() > 0, path
        assert listed.listings or any(
            link.published_at or link.modified_at for link in listed.links
        )


def test_story_links_are_told_from_others_on_real_front_pages(shared):
    folder, outcomes = shared / "data/pages/frontpages", Counter()
    with (folder / "index.csv").open() as file:
        homes = dict(csv.reader(file))
    with (folder / "links-model-labelled.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    found = {
        name: {link.url for link in find_links((folder / name).read_bytes(), homes[name])}
        for name in {row["file"] for row in rows}
    }
    for row in rows:
        outcomes[
            row["is_article"], without_tracking(web_url(row["url"])) in found[row["file"]]
        ] += 1
    assert outcomes["1", True] >= 0.93 * (outcomes["1", True] + outcomes["0", True])
    assert outcomes["1", True] >= 0.96 * (outcomes["1", True] + outcomes["1", False])

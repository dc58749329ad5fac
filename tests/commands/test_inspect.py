import json

from tests.support.web import Answer, front_page, own_story, redirect, rss


def test_a_listing_shows_each_link_with_its_reason_and_the_feeds_that_it_names(lab):
    site = lab.site()
    feed = '<link rel="alternate" type="application/rss+xml" href="/feed">'
    site.pages |= {
        "/": redirect("/home"),
        "/home": front_page(["/2026/01/07/plan", "/tag/x"], feed),
    }
    output = lab.run("inspect", site.url).stdout
    assert f"1 story link\n   1. {site.url}2026/01/07/plan" in output
    assert "why: a date in the URL, set as a headline" in output
    assert f"It names 1 feed:\n      {site.url}feed" in output


def test_a_saved_story_or_feed_shows_its_dates_and_its_text_stays_text(lab):
    head = '<meta property="article:published_time" content="2026-01-07 09:00">'
    (lab.folder / "a.html").write_text(own_story(1, "End.", title="[red]Plan\u202e", head=head))
    output = lab.run("inspect", "a.html", "--timezone", "Asia/Tokyo").stdout
    assert "Title: [red]Plan\\u202e\nPublished: 2026-01-07T00:00:00+00:00" in output
    assert output.endswith("\n\nEnd.\n")
    (lab.folder / "feed").write_text(rss({"link": "/a", "pubDate": "7 Jan 2026 12:00 GMT"}))
    [link] = json.loads(lab.run("inspect", "feed", "--url", "a.test", "--json").stdout)["links"]
    assert (link["url"], link["published_at"]) == ("https://a.test/a", "2026-01-07T12:00:00+00:00")


def test_what_cannot_be_inspected_is_explained(lab):
    site = lab.site()
    site.pages |= {"/file": redirect("file:///no/such/file"), "/big": Answer(body="x" * 10_000_001)}
    cases = {
        "missing.html": "No such file",
        "no such thing": "neither a file nor a web address",
        f"{site.url}gone": "HTTP 404",
        f"{site.url}file": "Cannot fetch",
        f"{site.url}big": "more than 10,000,000 bytes",
    }
    for page, message in cases.items():
        result = lab.run("inspect", page)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
        assert "Traceback" not in result.stderr

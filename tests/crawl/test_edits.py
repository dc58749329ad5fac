"""What a crawl takes for an edit, and what it only notes."""

import itertools

from tests.support.web import Answer, in_turn, own_story, paragraphs

CONSENT = "<html><body><p>We use cookies to improve your visit. Accept all?</p></body></html>"
NOT_FOUND = "<html><title>Page not found</title><body><p>Try our search.</p></body></html>"


def listing(site, pages):
    site.pages |= pages
    site.listed = [*site.listed, *pages]


def statuses(lab):
    found = {}
    for line in lab.exported("sightings"):
        found.setdefault(line["url"].rpartition("/")[2], []).append(line["status"])
    return found


def test_walls_teasers_and_removals_are_noted_and_are_no_edit_and_teach_nothing(lab):
    site = lab.site()
    interruptions = {
        "consent": CONSENT,
        "empty": "",
        "teaser": own_story("teaser", count=1),
        "paywall": own_story("paywall", "Subscribe to continue reading.", count=3),
        "soft": NOT_FOUND,
    }
    pages = {
        f"/n/1/{k}": in_turn(own_story(k), page, own_story(k)) for k, page in interruptions.items()
    }
    listing(site, {**pages, "/n/1/gone": in_turn(own_story("gone"), Answer(410))})
    crawl = lab.crawl(site).until(lambda: all(len(site.asked(path)) >= 4 for path in pages))
    crawl.until("Removed from").stop()

    items = lab.exported()
    assert [item["event"] for item in items] == ["new"] * 6
    assert {item["text"].count("\n") for item in items} == {3}
    assert statuses(lab) == {
        **{key: ["unreadable", "shown"] for key in ("consent", "empty", "teaser", "paywall")},
        "soft": ["removed", "shown"],
        "gone": ["removed"],
    }
    assert lab.query("SELECT sum(updates) FROM hourly_counts") == [(0,)]
    assert lab.query("SELECT sum(edits) FROM stories") == [(0,)]


def test_a_page_that_flaps_alerts_once_for_each_text_and_every_sighting_is_kept(lab):
    site = lab.site()
    a, b, c = (own_story(1, f"The toll is {toll}.") for toll in (4, 5, 6))
    listing(site, {"/n/1": in_turn(a, b, a, b, c)})
    lab.crawl(site).until(lambda: len(site.asked("/n/1")) >= 6).stop()

    items, hits = lab.exported(), site.asked("/n/1")
    assert [item["text"][-2] for item in items] == ["4", "5", "6"]
    assert [line["version"] for line in lab.exported("sightings")] == [1, 2]
    [(after, before)] = lab.query("SELECT unchanged_at, fetched_at FROM versions WHERE number = 3")
    assert hits[3].at < after < hits[4].at < before
    assert lab.query("SELECT edits FROM stories") == [(2,)]


def test_rotating_boxes_clocks_and_counters_are_no_edit_but_one_word_among_them_is(lab):
    site, turn, words = lab.site(), itertools.count(2), ["will"]

    def page(hit):
        n = next(turn)
        others = "".join(
            f'<li><a href="/n/{n}{m}">{paragraphs((n, m))[0][:50]}</a></li>' for m in "12"
        )
        story = own_story(
            1,
            f"Updated {n} minutes ago",
            f"The mayor {words[0]} resign.",
            f"{n},204 views · {n} comments",
            f'Read more: <a href="/n/{n}">{paragraphs(n)[0][:40]}</a>',
        )
        box = f'<ul>{others}</ul><div class="promo"><p>{paragraphs(-n)[0]}</p></div>'
        return story.replace("</article>", f"{box}</article>")

    listing(site, {"/n/1": page})
    crawl = lab.crawl(site)
    site.wait_for(crawl, "/n/1", 4)
    words[0] = "will not"
    crawl.until("Edited on")
    site.wait_for(crawl, "/n/1", 3)
    crawl.stop()
    _, update = lab.exported()
    assert [(hunk["removed"], hunk["added"]) for hunk in update["diff"]] == [("", "not")]


def test_boilerplate_is_learned_silently_and_its_successor_is_no_edit_even_after_a_restart(lab):
    site = lab.site()
    ending = dict.fromkeys(range(5), "Our autumn festival has forty talks, and tickets are few.")
    listing(site, {f"/n/{n}": lambda hit, n=n: own_story(n, ending[n]) for n in ending})
    crawl = lab.crawl(site)
    crawl.until(lambda: len(site.asked("/n/4")) >= 2).stop()

    ending |= dict.fromkeys(ending, "Win a hamper by answering a short survey before Friday.")
    site.hits.clear()
    crawl = lab.crawl(site)
    crawl.until(lambda: all(len(site.asked(f"/n/{n}")) >= 3 for n in ending))
    assert "Edited on" not in crawl.log
    ending[2] = "Police later arrested the treasurer at his home."
    crawl.until("Edited on").stop()
    updates = [item for item in lab.exported() if item["event"] == "update"]
    assert [(item["url"][-1], item["text"][-9:]) for item in updates] == [("2", "his home.")]


def test_an_edit_that_false_304_answers_hid_has_a_window_from_the_last_real_look(lab):
    site, extra = lab.site(), []

    def page(hit):
        if "If-None-Match" in hit.headers:
            extra[:] = ["A correction was made."]
            return Answer(304)
        return Answer(body=own_story(1, *extra), headers={"ETag": '"frozen"'})

    listing(site, {"/n/1": page})
    lab.crawl(site).until("Edited on").stop()
    first, second = lab.exported()
    assert second["edited_after"] == first["fetched_at"]


def test_a_new_selector_is_not_an_edit_of_every_story(lab):
    site, extra = lab.site(), []
    listing(site, {"/n/1": lambda hit: own_story(1, *extra, after=f"<i>{len(site.hits)}</i>")})
    lab.crawl(site).until("New on").stop()
    (lab.folder / "sites.csv").write_text(f"url,selector\n{site.url},article p:not(:last-child)\n")
    crawl = lab.crawl("sites.csv")
    site.wait_for(crawl, "/n/1", 3)
    assert "Edited on" not in crawl.log
    extra += ["A last word.", "Left out."]
    crawl.until("Edited on").stop()

"""The servers never see more requests in a window than the budget allows."""

from collections import Counter

from tests.support.lab import MORNING
from tests.support.web import Answer, in_turn, redirect, story_page


def hits_by_window(sites, window_s):
    return Counter(hit.at // window_s for site in sites for hit in site.hits)


def test_robots_redirects_and_retries_all_count_and_each_window_starts_afresh(lab):
    sites = [lab.site(40), lab.site(40)]
    for site in sites:
        site.pages["/robots.txt"] = redirect("/robots-moved.txt")
        site.pages["/news/1"] = redirect("/news/moved")
        site.pages["/news/moved"] = story_page("moved")
        site.pages["/news/2"] = in_turn(Answer(hang_up=True), story_page(2))
    crawl = lab.crawl(*sites, BUDGET="40/hour", INTERVAL="1h")
    crawl.until(lambda: sum(len(site.hits) for site in sites) >= 36)
    for _ in range(2):
        lab.skip(61)
        reports = crawl.log.count("budget left")
        crawl.until(lambda reports=reports: crawl.log.count("budget left") > reports)
    lab.set_clock(MORNING + 3600)
    crawl.until(lambda: sum(len(site.hits) for site in sites) >= 72).stop()

    counts = hits_by_window(sites, 3600)
    assert len(counts) == 2
    assert max(counts.values()) <= 40
    assert all(len(site.asked("/news/2")) == 2 for site in sites)


def test_restarts_and_kills_share_one_window(lab):
    site = lab.site(300)
    settings = {"BUDGET": "200/day", "INTERVAL": "6h"}
    lab.crawl(site, **settings).until(lambda: len(site.hits) >= 30).stop()
    [(recorded,)] = lab.query("SELECT sum(requests) FROM spending")
    assert recorded == len(site.hits), "a clean stop gives back what it did not use"
    for hits in (70, 110):
        lab.crawl(site, **settings).until(lambda hits=hits: len(site.hits) >= hits).kill()
    crawl = lab.crawl(site, **settings).until(lambda: len(site.hits) >= 190)
    for hours in (6, 12):
        lab.set_clock(later := MORNING + hours * 3660)
        crawl.until(lambda at=later: lab.query(f"SELECT * FROM listings WHERE polled_at >= {at}"))
    crawl.stop()
    assert len(site.hits) <= 200


def test_a_budget_too_small_for_the_longest_interval_is_reported_with_the_need(lab):
    sites = [lab.site(), lab.site(), lab.site()]
    crawl = lab.crawl(*sites, BUDGET="10/day", INTERVAL="15min", POLICY="uniform")
    crawl.until("slows down").stop()
    assert "FRESHCAST_MAX_INTERVAL (6h). That needs at least 15/day" in crawl.log

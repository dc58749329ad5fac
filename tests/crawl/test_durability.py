"""Kills, rivals, foreign files and full disks."""

import random
import resource
import time

import pytest

from tests.support.web import front_page, in_turn, story_page


def test_kills_at_any_moment_lose_no_page_and_store_no_version_twice(any_lab):
    lab, site = any_lab, any_lab.site(60)
    # Listed at the first poll only: after that, just the database knows of them.
    site.pages["/"] = in_turn(front_page(site.listed), front_page([]))
    site.pages["/news/1"] = in_turn(story_page(1), story_page(1), story_page(1, "Updated."))
    chance = random.Random(7)
    for target in (1, 15, 35):
        crawl = lab.crawl(site).until(lambda target=target: len(site.stories_asked) >= target)
        time.sleep(chance.uniform(0, 0.03))
        crawl.kill()
        lab.query("UPDATE workers SET expires_at = 0")  # rather than wait for its leases to end
    crawl = lab.crawl(site)
    crawl.until(lambda: lab.query("SELECT count(*) FROM versions") == [(61,)])
    crawl.until(lambda: len(site.asked("/news/60")) >= 2).stop()

    stored = sorted((version["url"], version["version"]) for version in lab.exported())
    expected = [(site.origin + path, 1) for path in site.listed] + [(f"{site.url}news/1", 2)]
    assert stored == sorted(expected)
    assert len(site.asked("/robots.txt")) == 1


@pytest.mark.sqlite
def test_a_second_crawl_is_refused_before_it_touches_the_first_ones_output(lab):
    site = lab.site(1)
    first = lab.crawl(site, args=["-O", "items.jsonl"]).until("New on")
    (lab.folder / "alias.db").symlink_to(lab.database)
    (lab.folder / "earlier.jsonl").write_text("kept\n")
    second = lab.crawl(site, DATABASE="alias.db", args=["-O", "earlier.jsonl"])
    assert second.wait() == 1
    assert "Another crawl is already running" in second.log
    assert (lab.folder / "earlier.jsonl").read_text() == "kept\n"

    site.publish()
    first.until(lambda: first.log.count("New on") == 2)
    assert len(lab.exported()) == 2, "other commands can read during a crawl"
    first.stop()


@pytest.mark.sqlite
def test_a_newer_schema_and_a_file_that_is_no_database_are_left_untouched(lab):
    site = lab.site(1)
    lab.crawl(site).until("New on").stop()
    lab.query("UPDATE alembic_version SET version_num = '9999'")
    notes = lab.folder / "notes.txt"
    notes.write_text("Not a database.\n" * 100)
    site.hits.clear()
    for path, message in ((lab.database, "Upgrade Freshcast"), (notes, "is not a database")):
        before = path.read_bytes()
        crawl = lab.crawl(site, DATABASE=path)
        assert crawl.wait() == 1
        assert message in crawl.log
        assert path.read_bytes() == before
    assert site.hits == []


@pytest.mark.sqlite
def test_a_full_disk_stops_the_crawl_and_a_restart_finishes_the_job(lab):
    site = lab.site(60)
    crawl = lab.crawl(site, REVISITS=False).until("New on")
    # No file can grow from here on, which is all that a full disk means to a writer.
    limit = lab.database.with_suffix(".db-wal").stat().st_size
    resource.prlimit(crawl.pid, resource.RLIMIT_FSIZE, (limit, limit))
    assert crawl.wait() == 1
    assert "disk is full" in crawl.log
    assert lab.query("PRAGMA integrity_check") == [("ok",)]
    assert len(lab.exported()) == crawl.log.count("New on") < 60

    crawl = lab.crawl(site, REVISITS=False)
    crawl.until(lambda: lab.query("SELECT count(*) FROM versions") == [(60,)]).stop()
    assert len({version["url"] for version in lab.exported()}) == 60

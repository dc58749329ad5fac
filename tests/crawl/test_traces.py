"""A live crawl and the offline tools, together."""

import pickle
from dataclasses import replace

from freshcast.evaluation.trace import EventKind, read_trace
from freshcast.planning.planner import Planner
from freshcast.planning.tasks import Kind
from tests.support import traces
from tests.support.web import story_page

TABLES = ("sites", "listings", "hourly_counts", "imported_pages", "forecasts", "refits")


def test_an_imported_trace_starts_a_crawl_warm_and_its_calls_repeat_on_a_new_planner(lab):
    site = lab.site(3)
    source = replace(traces.source("The Paper", 40, 2), url=site.url, timezone="Asia/Tokyo")
    trace = traces.saved([source, traces.source("nameless", 1, 2)], lab.folder / "trace")
    first = lab.run("import", trace)
    assert "The Paper: 80 stories in 48 hours" in first.stdout
    assert "No site matches 1 source without a url, such as 'nameless'" in first.stderr
    before = [lab.query(f"SELECT * FROM {table}") for table in TABLES]
    assert "The Paper: nothing new" in lab.run("import", trace).stdout
    assert [lab.query(f"SELECT * FROM {table}") for table in TABLES] == before

    (recording := lab.folder / "planner-calls").touch()
    crawl = lab.crawl(site).until(lambda: len(site.asked("/news/1")) >= 2)
    site.publish(1)
    site.pages["/news/1"] = story_page("rewritten")
    crawl.until("Edited on").until(lambda: site.asked("/news/4")).stop()
    assert f"The Paper (as {site.name}): nothing new" in lab.run("import", trace).stdout

    (_, (rules, memory, now), _, _), *calls = map(
        pickle.loads, pickle.loads(recording.read_bytes())
    )
    assert memory.models[site.name].forecast.timezone == "Asia/Tokyo"
    assert memory.models[site.name].hazard is not None
    planner, kinds = Planner(rules, memory, now), set()
    for name, args, kwargs, answer in calls:
        assert getattr(planner, name)(*args, **kwargs) == answer
        kinds |= {answer.task.kind} if name == "take" and answer else set()
    assert kinds == set(Kind)


def test_a_crawl_is_exported_with_its_backlog_before_the_start_and_a_warning(lab):
    site = lab.site(2)
    crawl = lab.crawl(site).until(lambda: len(site.asked("/news/1")) >= 2)
    site.publish(1)
    site.pages["/news/1"] = story_page("rewritten")
    crawl.until("Edited on").until(lambda: site.asked("/news/3")).stop()

    assert "holds only what the crawl saw" in lab.run("export", "trace", "out").stderr
    [source] = read_trace(lab.folder / "out").sources
    assert (source.name, source.url) == (site.name, site.url)
    seen = {(e.page[-1], e.kind, source.start <= e.at < source.end) for e in source.events}
    assert seen == {
        ("1", EventKind.PUBLISH, False),
        ("2", EventKind.PUBLISH, False),
        ("3", EventKind.PUBLISH, True),
        ("1", EventKind.UPDATE, True),
    }
    assert "already holds a trace" in lab.run("export", "trace", "out").stderr
    assert lab.run("export", "trace", "out", "--force").returncode == 0

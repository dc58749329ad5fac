import math
import random
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freshcast.forecasting.forecast import Forecast
from freshcast.planning.budget import WINDOWS_S, Account, Budget
from freshcast.planning.rules import Policy
from freshcast.planning.tasks import Kind
from freshcast.records import Story
from tests.support.simulation import DAY, HOUR, MIDNIGHT, Simulation, World, every

END = MIDNIGHT + DAY


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


def steady(per_hour):
    return Forecast(method="given", weekly=np.full(168, float(per_hour)))


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    limit=st.integers(1, 120),
    unit=st.sampled_from(list(WINDOWS_S)),
    policy=st.sampled_from(Policy),
    host_delay_s=st.sampled_from([0, 0.5, 20]),
    failure_rate=st.sampled_from([0, 0.2]),
)
def test_no_crawl_breaks_the_budget_or_a_gap(seed, limit, unit, policy, host_delay_s, failure_rate):
    chance, window_s = random.Random(seed), WINDOWS_S[unit]
    start = MIDNIGHT + chance.uniform(0, window_s)
    end = start + 2.5 * window_s
    world = World(
        {
            f"{name}.test": sorted(chance.uniform(start - window_s, end) for _ in range(40))
            for name in "abc"[: chance.randint(1, 3)]
        },
        listing_length=chance.randint(1, 30),
        latency_s=lambda: chance.uniform(0, 5),
        fails=lambda task: chance.random() < failure_rate,
        is_edited=lambda task: chance.random() < 0.3,
    )
    rules = {
        "interval_s": window_s / 20,
        "min_interval_s": window_s / 60,
        "fixed_tau_s": window_s / 4,
    }
    log = (
        Simulation(
            world, f"{limit}/{unit}", start, policy=policy, host_delay_s=host_delay_s, **rules
        )
        .run_until(end)
        .log
    )

    assert log[0].at == start
    # A server may see a request at any moment between its sending and its answer.
    could_be_seen = Counter(w for s in log for w in {s.at // window_s, s.ended_at // window_s})
    assert max(could_be_seen.values()) <= limit
    by_host, by_url = defaultdict(list), defaultdict(list)
    for sent in log:
        by_host[sent.host].append(sent)
        by_url[sent.url].append(sent)
    for sents in by_host.values():
        assert all(b.at >= a.ended_at + host_delay_s for a, b in pairwise(sents))
    for sents in by_url.values():
        assert all(b.at >= a.ended_at + rules["min_interval_s"] for a, b in pairwise(sents))


@given(st.lists(st.floats(-90, 90), max_size=50), st.integers(1, 5))
def test_an_account_never_reopens_a_window_whatever_the_clock_does(steps, limit):
    account, now, charged = Account(Budget(limit, "minute"), MIDNIGHT), MIDNIGHT, Counter()
    for step in steps:
        now += step
        account.advance(now)
        while account.left:
            account.charge(paced=True)
            charged[account.window_start] += 1
            account.settle(now)
    assert set(charged.values()) <= {limit}


def test_a_new_site_is_polled_at_the_interval_until_its_rate_is_known_within_hours():
    world = World({"busy.test": every(225), "quiet.test": every(3600)})
    crawl = Simulation(world, "1500/day", revisits=False).run_until(END)
    for host in world.published:
        assert gaps(crawl.times(Kind.POLL, host))[:7] == [900] * 7
    later = Counter(s.host for s in crawl.log if s.kind is Kind.POLL and s.at > MIDNIGHT + 3 * HOUR)
    assert later["busy.test"] / later["quiet.test"] == pytest.approx(math.sqrt(16), rel=0.15)
    assert len(crawl.log) > 0.98 * 1500


def test_polls_follow_the_square_root_of_the_forecast_through_the_day():
    by_hour = np.where(np.arange(168) % 24 >= 12, 16.0, 1.0)
    forecasts = {"a.test": Forecast(method="given", weekly=by_hour)}
    world = World({"a.test": every(HOUR, end=MIDNIGHT + DAY / 2) + every(225, MIDNIGHT + DAY / 2)})
    polls = (
        Simulation(world, "700/day", forecasts=forecasts, revisits=False)
        .run_until(END)
        .times(Kind.POLL)
    )
    morning = sum(at < MIDNIGHT + DAY / 2 for at in polls)
    # A little over √16, since the reserve for breaking news is let go as the day passes.
    assert 3.9 < (len(polls) - morning) / morning < 4.7


def test_a_site_forecast_to_be_dead_is_still_polled_at_the_longest_interval():
    forecasts = {"busy.test": steady(50), "dead.test": steady(0)}
    world = World({"busy.test": every(72), "dead.test": []}, listing_length=30)
    crawl = Simulation(world, "100/day", forecasts=forecasts).run_until(END + DAY)
    assert max(gaps([*crawl.times(Kind.POLL, "dead.test"), END + DAY])) <= 6 * HOUR


def test_unread_stories_go_by_quality_and_age():
    ages_h = {"old-top": (1, 12), "new-tenth": (10, 0), "recent-top": (1, 1), "new-200th": (200, 0)}
    stories = [
        Story(
            url=f"http://a.test/{name}",
            site="a.test",
            position=p,
            first_seen_at=MIDNIGHT - h * HOUR,
        )
        for name, (p, h) in ages_h.items()
    ]
    crawl = Simulation(World({"a.test": []}), "1000/day", memory={"stories": stories})
    order = [s.url.split("/")[-1] for s in crawl.run_until(MIDNIGHT + 30).log[1:]]
    assert order == ["recent-top", "new-tenth", "old-top", "new-200th"]


@pytest.mark.parametrize("policy", Policy)
def test_a_backlog_goes_best_first_in_a_burst_that_leaves_polls_until_the_end(policy):
    world = World({host: [MIDNIGHT - 1] * 200 for host in ("a.test", "b.test")})
    crawl = Simulation(world, "100/day", policy=policy).run_until(END)
    burst = [s.url for s in crawl.log if s.kind is Kind.FETCH and s.at < MIDNIGHT + 600]
    longest_s = 6 * HOUR if policy is Policy.SNAPSHOT else 3.5 * HOUR
    assert len(burst) >= 70
    assert max(world.stories[url].position for url in burst) <= len(burst) / 2 + 1
    for host in world.published:
        assert max(gaps([*crawl.times(Kind.POLL, host), END])) <= longest_s


def test_a_slow_hosts_backlog_does_not_hold_the_budget_back_from_other_hosts():
    world = World({host: [MIDNIGHT] * 200 for host in ("slow.test", "quick.test")})
    crawl = Simulation(world, "30/minute", policy=Policy.UNIFORM)
    crawl.planner.observe_crawl_delay("slow.test", 50)
    crawl.run_until(MIDNIGHT + 8 * 60)
    assert len(crawl.times(Kind.FETCH, "quick.test")) == 200


def test_a_late_start_may_spend_everything_on_its_backlog_but_polls_at_a_full_windows_pace():
    start = END - DAY / 10
    forecasts = {"a.test": steady(0.1)}
    world = World({"a.test": [MIDNIGHT] * 600})
    crawl = Simulation(world, "1000/day", start, forecasts=forecasts).run_until(END)
    assert len(crawl.times(Kind.FETCH)) == 600
    assert 40 <= len(crawl.log) - 600 <= 101


def test_revisits_leave_room_for_the_stories_still_to_come():
    forecasts = {"a.test": steady(6)}
    world = World({"a.test": every(600)}, listing_length=30, is_edited=lambda task: True)
    crawl = Simulation(world, "600/day", forecasts=forecasts).run_until(END)
    found = [story.first_seen_at for story in world.stories.values()]
    waits = [b - a for a, b in zip(found, crawl.times(Kind.FETCH), strict=False)]
    assert len(waits) >= 142, "the day's last poll may find two, which wait for midnight"
    assert max(waits) < 5, "every other is fetched as soon as it is found"


def test_young_stories_are_revisited_most_and_old_ones_leave_memory():
    world = World({"a.test": every(HOUR, end=END + 3 * DAY)}, listing_length=10)
    crawl = Simulation(world, "400/day").run_until(END + 3 * DAY)
    ages_h = [
        (s.at - MIDNIGHT) / HOUR - int(s.url[14:]) for s in crawl.log if s.kind is Kind.REVISIT
    ]
    young, middling, old = np.histogram(ages_h, [0, 3, 6, 9])[0]
    assert young > 1.5 * middling > 2 * old > 0
    assert crawl.planner.story("http://a.test/30") is None
    assert crawl.planner.story("http://a.test/70") is not None


def test_a_story_that_stays_listed_and_keeps_changing_is_followed_for_weeks():
    world = World({"a.test": [MIDNIGHT]}, is_edited=lambda task: True)
    crawl = Simulation(world, "100/day").run_until(MIDNIGHT + 14 * DAY)
    assert max(gaps([*crawl.times(Kind.REVISIT), crawl.now])) < 2 * DAY


@pytest.mark.parametrize(
    ("policy", "budget", "interval_s"),
    [
        (Policy.UNIFORM, "1000/day", 900),
        (Policy.UNIFORM, "48/day", 1800),
        (Policy.SNAPSHOT, "2000/day", 900),
        (Policy.SNAPSHOT, "264/day", 3600),
    ],
)
def test_fixed_policies_keep_the_interval_or_slow_down_to_fit(policy, budget, interval_s):
    crawl = Simulation(World({"a.test": [MIDNIGHT] * 10}), budget, policy=policy)
    crawl.run_until(END + DAY / 2)
    polls = [at for at in crawl.times(Kind.POLL) if at > END]
    assert gaps(polls) == pytest.approx([interval_s] * (len(polls) - 1), rel=0.1)
    assert (crawl.planner.slowed_interval_s is not None) == (interval_s > 900)
    per_poll = sum(at > END for at in crawl.times(Kind.REVISIT)) / len(polls)
    assert per_poll == pytest.approx(10 if policy is Policy.SNAPSHOT else 0, abs=1)


def test_a_story_that_keeps_refusing_is_given_up_and_a_failing_listing_backs_off():
    world = World(
        {"a.test": [MIDNIGHT], "down.test": []},
        fails=lambda task: task.kind is Kind.FETCH or task.site == "down.test",
    )
    crawl = Simulation(world, "2000/day").run_until(END)
    assert len(crawl.times(Kind.FETCH)) == 3
    waits = gaps(crawl.times(Kind.POLL, "down.test"))
    assert waits[:4] == [60, 120, 240, 480]
    assert waits[-1] == HOUR


def test_a_first_poll_and_a_long_outage_are_not_counted_as_watched():
    crawl = Simulation(World({"a.test": []}), "1000/day")
    planner, url = crawl.planner, "http://a.test/"
    assert planner.watched_since(url, MIDNIGHT) is None
    crawl.run_until(MIDNIGHT + 1)
    assert planner.watched_since(url, MIDNIGHT + HOUR) == MIDNIGHT
    assert planner.watched_since(url, END) is None
    crawl.world.fails = lambda task: True
    crawl.run_until(MIDNIGHT + HOUR)
    assert planner.watched_since(url, MIDNIGHT + HOUR) is None

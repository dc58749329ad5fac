"""How a crawl stands: its budget, and each site against its forecast."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from freshcast.forecasting.site_models import SiteModels
from freshcast.oversight import flags
from freshcast.oversight.expectations import Expectation, read_fits
from freshcast.oversight.plan import Plan
from freshcast.oversight.watch import Watch, is_running, read_watch
from freshcast.planning.budget import Budget
from freshcast.planning.memory import Memory
from freshcast.planning.rates import RECENT_S, TALLY_SPAN_S
from freshcast.recall import CrawlRecord
from freshcast.records import FetchHints, Listing, Tally
from freshcast.store import conduct, history, overview, sites
from freshcast.store.database import Connection, Database
from freshcast.store.overview import Spent, Stored
from freshcast.timeunits import DAY, HOUR, start_of


@dataclass(frozen=True, slots=True, kw_only=True)
class SiteStatus:
    name: str
    timezone: str
    polled_at: float | None
    next_poll_at: float | None
    new: int
    edited: int
    """Both are versions stored since 00:00 UTC."""
    expected_new: float | None
    expected_edits: float | None
    delay_s: float | None
    expectation: Expectation
    model: str | None
    flags: Sequence[flags.Flag]


@dataclass(frozen=True, slots=True, kw_only=True)
class CrawlStatus:
    database: str
    at: float
    watch: Watch
    workers: int
    budget: Budget | None
    """That of the latest crawl."""
    spent: Spent
    """In the budget's window."""
    spent_today: Spent
    refit_at: float | None
    sites: Sequence[SiteStatus]
    problems: Sequence[str]

    @property
    def is_running(self) -> bool:
        return self.workers > 0 or any(is_running(crawl, self.at) for crawl in self.watch.crawls)

    @property
    def flagged(self) -> list[SiteStatus]:
        return [site for site in self.sites if site.flags]


def read_status(database: Database, now: float) -> CrawlStatus:
    with database.reading() as connection:
        watch = read_watch(connection)
        budget = watch.crawls[0].rules.budget if watch.crawls else None
        spent, spent_today = (
            overview.spent_between(connection, start_of(now, s), start_of(now, s) + s)
            for s in (budget.window_s if budget else DAY, DAY)
        )
        workers = overview.live_workers(connection) if database.is_shared else 0
        refit_at = history.last_refit_at(connection)
        survey = _Survey(connection, watch, now)
    return CrawlStatus(
        database=database.name,
        at=now,
        watch=watch,
        workers=workers,
        budget=budget,
        spent=spent,
        spent_today=spent_today,
        refit_at=refit_at,
        sites=sorted(survey.sites(), key=lambda site: site.name.casefold()),
        problems=[*watch.problems, *survey.problems],
    )


class _Survey:
    """Reads all at once, so that the transaction is over before the slower planning begins."""

    def __init__(self, connection: Connection, watch: Watch, now: float) -> None:
        self._watch, self._now = watch, now
        self._listings: dict[str, list[tuple[Listing, FetchHints]]] = {}
        watched = [site for crawl in watch.records for site in crawl.sites]
        for listing, hints in sites.listings_of(connection, watched):
            if listing.is_active:
                self._listings.setdefault(listing.site, []).append((listing, hints))
        self._fits, self.problems = read_fits(connection)
        unfitted = [site.name for site in watched if site.name not in self._fits]
        self._tallies = history.totals_since(connection, now - TALLY_SPAN_S, unfitted)
        self._recent = overview.counts_since(connection, now - RECENT_S)
        self._rests = conduct.open_rests(connection, now)
        self._stored = overview.stored_since(connection, start_of(now, DAY), now)
        self._found_at = overview.last_found_at(connection)
        self._readings = overview.first_readings(connection, flags.STORIES_JUDGED)
        self._silences = overview.silent_hours(connection)
        long_silent = [s for s, hours in self._silences.items() if flags.is_long_silence(hours)]
        self._ever = history.totals_since(connection, 0, long_silent)

    def sites(self) -> Iterator[SiteStatus]:
        for crawl in self._watch.records:
            plan = self._plan(crawl)
            yield from (self._site(site.name, plan) for site in crawl.sites)

    def _plan(self, crawl: CrawlRecord) -> Plan:
        memory = Memory(
            listings=[one for site in crawl.sites for one, _ in self._listings.get(site.name, ())],
            weights={site.name: site.weight for site in crawl.sites},
            max_intervals_s={s.name: s.max_interval_s for s in crawl.sites if s.max_interval_s},
            tallies=self._tallies,
            recent_hours=self._recent,
            models={site: SiteModels(fit.forecast) for site, fit in self._fits.items()},
            rests=self._rests,
        )
        return Plan(crawl, memory, self._now)

    def _site(self, name: str, plan: Plan) -> SiteStatus:
        listings = [listing for listing, _ in self._listings.get(name, ())]
        polled_at = max((one.polled_at for one in listings if one.polled_at), default=None)
        dues = [due for due in map(plan.poll_due, listings) if due is not None]
        expectation = Expectation(self._fits.get(name), self._tallies.get(name, Tally()))
        rates = plan.frontier.rates.get(name)
        model = "running mean" if rates and rates.is_known else None
        model = expectation.fit.forecast.method if expectation.fit else model
        expected = expectation.over(_today_until(polled_at, self._now)) if model else None
        edits_per_story = _edits_per_story(self._recent.get(name, {}), start_of(self._now, DAY))
        stored = self._stored.get(name, Stored())
        return SiteStatus(
            name=name,
            timezone=self._watch.timezones[name],
            polled_at=polled_at,
            next_poll_at=(min(dues) or self._now) if dues else None,
            new=stored.new,
            edited=stored.edited,
            expected_new=expected,
            expected_edits=(
                None if expected is None or edits_per_story is None else expected * edits_per_story
            ),
            delay_s=_half_gap_s(listings, dues) if stored.delay_s is None else stored.delay_s,
            expectation=expectation,
            model=model,
            flags=self._flags(name, expectation, is_polled=polled_at is not None),
        )

    def _flags(self, name: str, expectation: Expectation, *, is_polled: bool) -> list[flags.Flag]:
        found = [
            *flags.of_listings(self._listings.get(name, ())),
            *flags.of_stories(self._readings.get(name, ())),
        ]
        if is_polled:  # or else its hours are imported, and none of our watching
            found += flags.of_silence(
                self._silences.get(name, {}), expectation, self._ever.get(name)
            )
            if not found and self._found_at[name] is None:
                found.append(flags.of_no_links())
        return found


def _today_until(polled_at: float | None, now: float) -> dict[int, float]:
    """What was published after the last poll cannot have been found yet."""
    until = min(polled_at or 0, now)
    hours = range(start_of(now, DAY), int(until), HOUR)
    return {hour: min(HOUR, until - hour) for hour in hours}


def _edits_per_story(recent: Mapping[int, Tally], before: float) -> float | None:
    earlier = [tally for hour, tally in recent.items() if hour < before]
    stories = sum(tally.new_pages for tally in earlier)
    return sum(tally.updates for tally in earlier) / stories if stories >= 1 else None


def _half_gap_s(listings: Sequence[Listing], dues: Sequence[float]) -> float | None:
    """The mean wait of a story that appears at random before the next poll."""
    planned = zip(listings, dues, strict=False)
    gaps = [due - one.polled_at for one, due in planned if one.polled_at and not one.failures]
    return min(gaps) / 2 if gaps else None

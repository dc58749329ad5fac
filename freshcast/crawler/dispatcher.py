"""Turns the planner's tasks into HTTP requests: robots.txt first, then the page and its redirects.

Every one of those requests waits for its own grant, which is how all of them are paid for and
keep the host's gap.
"""

import asyncio
from http import HTTPStatus

from protego import Protego

from freshcast.crawler import validators
from freshcast.crawler.desk import Desk
from freshcast.crawler.exchange import Chain, Hop, Reply, Visit
from freshcast.crawler.ledger import Ledger
from freshcast.crawler.recorder import Recorder
from freshcast.crawler.robots import Robots, robots_text
from freshcast.planning.tasks import Grant, Kind, Task
from freshcast.records import RobotsFile, Status, Version
from freshcast.urls import host_of, is_on_site, origin_of, web_url

_MAX_REDIRECTS = 5
_PERMANENT_REDIRECTS = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT)
_REDIRECTS = (
    *_PERMANENT_REDIRECTS,
    HTTPStatus.FOUND,
    HTTPStatus.SEE_OTHER,
    HTTPStatus.TEMPORARY_REDIRECT,
)
_WAIT_FOR_ROBOTS_S = 0.5


class Dispatcher:
    def __init__(self, desk: Desk, recorder: Recorder, robots: Robots) -> None:
        self._desk = desk
        self._planner, self._journal = desk.planner, desk.journal
        self._recorder = recorder
        self._robots = robots
        self.ledger = Ledger(desk.journal, desk.planner.rules.budget)
        self._paused: dict[Task, Visit] = {}
        self._awaiting_robots: set[str] = set()
        for host in robots.crawl_delays_s:
            self._apply_crawl_delay(host)

    def next_hop(self, now: float) -> Hop | None:
        """The request to send now, if any. It must be given to `receive`."""
        while grant := self._planner.take(now):
            visit = self._paused.pop(grant.task, None) or self._begin(grant.task)
            if self._clear_to_send(grant, visit, now):
                return self._hop(grant, visit, now)
            self._planner.refund(grant)
        return None

    async def receive(self, hop: Hop, reply: Reply, now: float) -> Version | None:
        """Act on a reply that came at `now`. Returns the version that it led to, once stored."""
        task, visit = hop.grant.task, hop.visit
        try:
            if visit.robots:
                await self._receive_robots(task, visit, visit.robots, reply, now)
            elif reply.status in _REDIRECTS:
                self._receive_redirect(task, visit, reply, now)
            else:
                return await self._recorder.record(task, visit.page, reply, now)
            return None
        finally:
            # Held until now, so that each host has at most one page waiting to be read.
            rest = self._planner.release(
                hop.grant, now, in_trouble=reply.host_in_trouble, retry_after_s=reply.retry_after_s
            )
            if self.ledger.settle(hop.sent_at, now, rest):
                await self._journal.commit()

    def _begin(self, task: Task) -> Visit:
        hints = self._desk.hints(task)
        return Visit(Chain(hints.location or hints.address or task.url, location=hints.location))

    def _clear_to_send(self, grant: Grant, visit: Visit, now: float) -> bool:
        """Whether the grant can be used; if not, the task is queued again or closed."""
        task, url = grant.task, (visit.robots or visit.page).url
        if host_of(url) != grant.host:
            self._continue(task, visit)
            return False
        if visit.robots:
            return True
        if (expires_at := self._robots.expires_at(url)) > now:
            if not (is_allowed := self._robots.allows(url)):
                self._recorder.record_forbidden(task, expires_at, now)
            return is_allowed
        if origin_of(url) in self._awaiting_robots:
            self._paused[task] = visit
            self._planner.postpone(task, now + _WAIT_FOR_ROBOTS_S)
            return False
        self._awaiting_robots.add(origin_of(url))
        visit.robots = Chain(f"{origin_of(url)}/robots.txt")
        return True

    def _hop(self, grant: Grant, visit: Visit, now: float) -> Hop:
        chain = visit.robots or visit.page
        headers, story = {}, self._planner.story(grant.task.url)
        # A page that is thought to have changed is asked for outright.
        if not (visit.robots or (story and story.hinted_at)):
            headers = validators.conditions(self._desk.hints(grant.task), chain.url, now)
        chain.is_conditional = bool(headers)
        purpose = "robots" if visit.robots else "redirect" if chain.redirects else grant.task.kind
        self._desk.progress.count_request(purpose)
        booked = self.ledger.book(now, grant.host, self._planner.host_delay_s(grant.host))
        return Hop(
            grant=grant, visit=visit, url=chain.url, headers=headers, sent_at=now, booked=booked
        )

    def _continue(self, task: Task, visit: Visit) -> None:
        self._paused[task] = visit
        self._planner.resume(task, host_of((visit.robots or visit.page).url))

    def _receive_redirect(self, task: Task, visit: Visit, reply: Reply, now: float) -> None:
        target = _redirect_target(visit.page, reply)
        if target is None:
            problem = "its redirects loop, or lead to something that is not HTTP(S)"
        elif task.kind is not Kind.POLL and not self._may_lead_to(target, task):
            problem = f"it redirects off the site, to {target}"
        else:
            _follow(visit.page, target, reply)
            self._continue(task, visit)
            return
        self._recorder.record_failure(task, problem, now, Status.UNREADABLE)

    def _may_lead_to(self, url: str, task: Task) -> bool:
        """A site is wherever its listings were named, and wherever they last answered."""
        desk, named = self._desk, self._desk.sites[task.site].listings
        answering = (desk.listing_hints[one].answered_url or one for one in named)
        homes = [task.url, desk.hints(task).address or task.url, *named, *answering]
        return desk.hints(task).may_leave_site or any(is_on_site(url, home) for home in homes)

    async def _receive_robots(
        self, task: Task, visit: Visit, chain: Chain, reply: Reply, now: float
    ) -> None:
        if reply.status in _REDIRECTS and (target := _redirect_target(chain, reply)):
            _follow(chain, target, reply)
            self._continue(task, visit)
            return
        origin, visit.robots = origin_of(visit.page.url), None
        if reply.host_in_trouble or not reply.status:
            # Unreachable means closed (RFC 9309, 2.3.1.4). The next task to come will ask again.
            self._awaiting_robots.discard(origin)
            problem = f"{origin}/robots.txt is unreachable ({reply.problem})"
            refusal = None if reply.host_in_trouble else Status.UNREADABLE
            self._recorder.record_failure(task, problem, now, refusal)
            return
        text = robots_text(reply.body) if reply.status < HTTPStatus.MULTIPLE_CHOICES else ""
        file = RobotsFile(origin=origin, text=text, fetched_at=now)
        self._robots.learn(file, await asyncio.to_thread(Protego.parse, text))
        self._awaiting_robots.discard(origin)
        self._journal.batch.robots_files.append(file)
        self._apply_crawl_delay(host_of(origin))
        self._continue(task, visit)

    def _apply_crawl_delay(self, host: str) -> None:
        self._planner.observe_crawl_delay(host, max(self._robots.crawl_delays_s[host].values()))


def _redirect_target(chain: Chain, reply: Reply) -> str | None:
    location = reply.headers.get("location", "").encode("latin-1").decode("utf-8", "replace")
    return web_url(location, chain.url) if location and chain.redirects < _MAX_REDIRECTS else None


def _follow(chain: Chain, target: str, reply: Reply) -> None:
    is_unbroken = not chain.redirects or chain.location == chain.url
    if is_unbroken and reply.status in _PERMANENT_REDIRECTS:
        chain.location = target
    chain.url = target
    chain.redirects += 1

"""Turns the planner's tasks into HTTP requests: robots.txt first, then the page and its redirects.

Every one of those requests waits for its own grant, which is how all of them are paid for and
keep the host's gap.
"""

import asyncio
from http import HTTPStatus

from protego import Protego

from freshcast.crawler import validators
from freshcast.crawler.callbacks import Callback
from freshcast.crawler.desk import Desk
from freshcast.crawler.exchange import PERMANENT_REDIRECTS, Chain, Hop, Reply, Visit
from freshcast.crawler.outbox import Outbox
from freshcast.crawler.recorder import Recorder
from freshcast.crawler.robots import Robots, robots_text
from freshcast.planning.tasks import Grant, Kind, Task
from freshcast.records import RobotsFile, Status
from freshcast.urls import host_of, is_on_site, origin_of, web_url

_MAX_REDIRECTS = 5
_MAX_REPLACEMENTS = 10
_WAIT_FOR_ROBOTS_S = 0.5


class Dispatcher:
    def __init__(
        self, desk: Desk, recorder: Recorder, robots: Robots, outbox: Outbox, *, once: bool
    ) -> None:
        self._desk = desk
        self._planner, self._journal = desk.planner, desk.journal
        self._recorder, self._robots, self._outbox = recorder, robots, outbox
        self._paused: dict[Task, Visit] = {}
        self._awaiting_robots: set[str] = set()
        self._done: set[tuple[bool, str]] | None = set() if once else None
        """The pages that have had their one look, each after whether it is a listing."""

    def next_hop(self, now: float) -> Hop | None:
        """The request to send now, if any. It must be given to `receive` or `send_instead`."""
        if hop := self._outbox.pop_booked():
            return hop
        while not self._outbox.is_full and (grant := self._planner.take(now)):
            visit = self._paused.pop(grant.task, None) or self._begin(grant.task, now)
            if not (visit and self._clear_to_send(grant, visit, now)):
                self._planner.refund(grant)
            elif self._outbox.book(hop := self._hop(grant, visit, now), now, self._put_back):
                return hop
        return None

    def seconds_to_next_hop(self, now: float) -> float | None:
        """None if it waits for other work to end, and not for a time."""
        return None if self._outbox.is_full else max(0.0, self._planner.next_decision_at() - now)

    def has_work(self, now: float) -> bool:
        return self._outbox.is_busy or self._planner.has_work(now + _WAIT_FOR_ROBOTS_S)

    async def receive(self, hop: Hop, reply: Reply, callback: Callback, now: float) -> None:
        """Act on a reply that came at `now`."""
        task, visit = hop.grant.task, hop.visit
        try:
            if visit.robots:
                await self._receive_robots(task, visit, visit.robots, reply, now)
            elif reply.is_redirect:
                self._receive_redirect(task, visit, reply, now)
            else:
                await self._recorder.record(task, visit.page, reply, callback, now)
        finally:
            # Held until now, so that each host has at most one page waiting to be read.
            if self._outbox.end(hop, reply, now):
                await self._journal.commit()

    def may_replace(self, hop: Hop) -> bool:
        return hop.chain.replacements < _MAX_REPLACEMENTS

    def send_instead(self, hop: Hop, request: object, url: str, now: float) -> None:
        """A downloader middleware has rewritten the request, or wants another try."""
        chain = hop.chain
        if not hop.has_left:
            self._outbox.cancel(hop)
        else:
            self._outbox.end(hop, Reply(retry_after_s=hop.retry_after_s), now)
            if chain.replacement is None and (target := web_url(url)):
                chain.url = chain.url if target == web_url(chain.url) else target
        chain.replacement = request
        chain.replacements += 1
        self._put_back(hop)

    def _begin(self, task: Task, now: float) -> Visit | None:
        desk, page = self._desk, (task.kind is Kind.POLL, task.url)
        if desk.requests is not None and task.url not in desk.requests:
            self._planner.set_aside(task, now)
            desk.note_revisions()
            return None
        if self._done is not None:
            if page in self._done:
                return None  # its task stays open, and so never comes up again
            self._done.add(page)
        hints = desk.hints(task)
        location = None if task.has_body else hints.location
        return Visit(Chain(location or hints.address or task.url, location=location))

    def _clear_to_send(self, grant: Grant, visit: Visit, now: float) -> bool:
        """Whether the grant can be used; if not, the task is queued again or closed."""
        task, url = grant.task, visit.chain.url
        if host_of(url) != grant.host or not self._outbox.has_lease(grant.host):
            self._continue(task, visit)
            return False
        if visit.robots or not self._robots.are_obeyed:
            return True
        if (expires_at := self._robots.expires_at(url)) > now:
            if not (is_allowed := self._robots.allows(url)):
                self._recorder.record_forbidden(task, expires_at, now)
            self._planner.observe_crawl_delay(grant.host, self._robots.crawl_delay_s(grant.host))
            return is_allowed
        if origin_of(url) in self._awaiting_robots:
            self._paused[task] = visit
            self._planner.postpone(task, now + _WAIT_FOR_ROBOTS_S)
            return False
        self._awaiting_robots.add(origin_of(url))
        visit.robots = Chain(f"{origin_of(url)}/robots.txt")
        return True

    def _hop(self, grant: Grant, visit: Visit, now: float) -> Hop:
        chain = visit.chain
        headers, story = {}, self._planner.story(grant.task.url)
        # A page that is thought to have changed is asked for outright.
        if not (visit.robots or (story and story.hinted_at)):
            headers = validators.conditions(self._desk.hints(grant.task), chain.url, now)
        chain.is_conditional = bool(headers)
        purpose = "robots" if visit.robots else "redirect" if chain.redirects else grant.task.kind
        return Hop(
            grant=grant, chain=chain, visit=visit, url=chain.url, headers=headers, purpose=purpose
        )

    def _put_back(self, hop: Hop) -> None:
        self._continue(hop.grant.task, hop.visit)

    def _continue(self, task: Task, visit: Visit) -> None:
        self._paused[task] = visit
        self._planner.resume(task, host_of(visit.chain.url))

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
        if desk.requests is not None:  # the spider's allowed_domains decide
            return True
        answering = (desk.listing_hints[one].answered_url or one for one in named)
        homes = [task.url, desk.hints(task).address or task.url, *named, *answering]
        return desk.hints(task).may_leave_site or any(is_on_site(url, home) for home in homes)

    async def _receive_robots(
        self, task: Task, visit: Visit, chain: Chain, reply: Reply, now: float
    ) -> None:
        if reply.is_redirect and (target := _redirect_target(chain, reply)):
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
        file, host = RobotsFile(origin=origin, text=text, fetched_at=now), host_of(origin)
        self._robots.learn(file, await asyncio.to_thread(Protego.parse, text))
        self._awaiting_robots.discard(origin)
        self._journal.batch.robots_files.append(file)
        self._planner.observe_crawl_delay(host, self._robots.crawl_delay_s(host))
        self._continue(task, visit)


def _redirect_target(chain: Chain, reply: Reply) -> str | None:
    location = reply.headers["location"].encode("latin-1").decode("utf-8", "replace")
    is_followed = location and len(chain.redirects) < _MAX_REDIRECTS
    return web_url(location, chain.url) if is_followed else None


def _follow(chain: Chain, target: str, reply: Reply) -> None:
    is_unbroken = not chain.redirects or chain.location == chain.url
    if is_unbroken and reply.status in PERMANENT_REDIRECTS:
        chain.location = target
    chain.redirects.append((chain.url, reply.status))
    chain.url, chain.replacement = target, None

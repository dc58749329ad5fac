"""Between the crawl and Scrapy: hops become requests, and the spider's requests reach the crawl."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from freshcast.crawler.callbacks import CHANGE, Asked, Callback, Role
from freshcast.crawler.crawl import Crawl
from freshcast.crawler.exchange import HOP, REDIRECTS_KEEPING_METHOD, Hop, Reply
from freshcast.crawler.replies import from_error, from_response
from freshcast.crawler.site_sources import StartRequests
from freshcast.crawler.stored_requests import StoredRequests
from freshcast.urls import host_of

# The crawl does all of these itself, so that every request goes through the planner. A cached
# answer would hide every change.
_OWN_META = dict.fromkeys(
    ("dont_redirect", "dont_retry", "dont_obey_robotstxt", "dont_cache"), True
)


class _Original(NamedTuple):
    """What the spider's request had, where the crawl has put its own."""

    errback: Callable[[Failure], Any] | None
    meta: dict[str, object]
    role: Role | None


class Bridge:
    def __init__(self, crawl: Crawl, crawler: Crawler, own_scheduler: str) -> None:
        assert crawler.spider is not None
        self.own_scheduler = own_scheduler
        self.crawl, self._crawler, self._spider = crawl, crawler, crawler.spider
        self._callbacks: WeakKeyDictionary[Request, Callback] = WeakKeyDictionary()
        """Of the requests whose responses are on their way to the spider."""
        self._stored = StoredRequests(crawler.spider)
        self._originals: WeakKeyDictionary[Hop, _Original] = WeakKeyDictionary()
        self._follows_redirects = crawler.settings.getbool("REDIRECT_ENABLED")
        self._receiver: Callable[[Asked], None] | None = None
        crawler.signals.connect(self.note_exception, signals.spider_error)

    def request_for(self, hop: Hop) -> Request | None:
        """None if the spider's request can no longer be made."""
        requests = self.crawl.shift.desk.requests if self.crawl.shift else None
        if requests is None or not hop.is_for_page:
            request = Request(hop.url, dont_filter=True)
        else:
            try:
                request, role = self._stored.rebuilt(requests[hop.grant.task.url])
            except (LookupError, TypeError, ValueError) as reason:
                requests.pop(hop.grant.task.url, None)
                self.crawl.receive(hop, Reply(problem=f"its stored request is of no use: {reason}"))
                return None
            meta = {key: request.meta[key] for key in _OWN_META if key in request.meta}
            self._originals[hop] = _Original(request.errback, meta, role)
            request = _redirected(request, hop)
        if isinstance(hop.chain.replacement, Request):
            request = hop.chain.replacement
        elif request.method == "GET":
            request.headers.update(hop.headers)
        request.errback = self._note_failure
        request.meta.update(_OWN_META, **{HOP: hop})
        return request

    async def take_response(self, hop: Hop, request: Request, response: Response) -> Response:
        """Raises IgnoreRequest, quietly, if the spider has no need to see it."""
        reply, original = from_response(response), self._originals.get(hop)
        if original and reply.is_redirect and not self._follows(request, original, reply.status):
            del reply.headers["location"]
        callback = self.crawl.receive(hop, reply, original.role if original else None)
        request = response.request or request
        if not await callback.is_wanted:
            # Scrapy's stats and CLOSESPIDER_PAGECOUNT count these.
            self._crawler.signals.send_catch_log(
                signals.response_received, response=response, request=request, spider=self._spider
            )
            request.errback = None
            raise IgnoreRequest
        _restore(request, original)
        self._callbacks[request] = callback
        if callback.version:
            request.meta[CHANGE] = callback.version.as_item()
        return response

    def callback_of(self, response: object) -> Callback | None:
        request = response.request if isinstance(response, Response) else None
        return self._callbacks.get(request) if request else None

    def note_exception(self, response: object) -> None:
        if callback := self.callback_of(response):
            callback.output.has_raised = True
            callback.finish()

    def offer(self, request: Request, receiver: Callable[[Asked], None]) -> None:
        """Send a spider's request past the listeners that could reject it, and on to `receiver`."""
        self._receiver = receiver
        try:
            self._crawler.engine.crawl(request)
        finally:
            self._receiver = None

    def take_request(self, request: Request) -> bool:
        """False if it is for the project's own scheduler."""
        source, role = self.crawl.setup.source, self._stored.role_of(request)
        if role is Role.UNMANAGED or not isinstance(source, StartRequests):
            return False
        receiver = self._receiver or (source.add if role else None)
        if receiver and (asked := self._stored.asked(request, role)):
            receiver(asked)
            return True
        return False

    def _follows(self, request: Request, original: _Original, status: int) -> bool:
        handled = request.meta.get("handle_httpstatus_list", ())
        is_handled = status in (*handled, *getattr(self._spider, "handle_httpstatus_list", ()))
        is_kept = original.meta.get("dont_redirect") or request.meta.get("handle_httpstatus_all")
        return self._follows_redirects and not (is_handled or is_kept)

    async def _note_failure(self, failure: Failure) -> object:
        request: Request = failure.request  # type: ignore[attr-defined]
        hop = request.meta.get(HOP)
        if hop is None or hop.is_closed or not self.crawl.may_send:
            return None  # cut short by us
        await self.crawl.receive(hop, from_error(failure.value)).is_wanted
        _restore(request, self._originals.get(hop))
        output = request.errback(failure) if request.errback else None
        return None if isinstance(output, Failure) else output


def _restore(request: Request, original: _Original | None) -> None:
    """Spiders pass `meta` on, and must not pass on the crawl's."""
    for key in (*_OWN_META, HOP):
        request.meta.pop(key, None)
    request.errback = original.errback if original else None
    request.meta.update(original.meta if original else {})


def _redirected(request: Request, hop: Hop) -> Request:
    """As Scrapy's own redirects would leave it."""
    first_url, passed = hop.grant.task.url, hop.chain.redirects
    if hop.url == first_url:
        return request
    request = request.replace(url=hop.url)
    if request.method != "HEAD" and any(s not in REDIRECTS_KEEPING_METHOD for _, s in passed):
        request = request.replace(method="GET", body=b"")
        request.headers.pop("Content-Type", None)
        request.headers.pop("Content-Length", None)
    is_downgraded = first_url.startswith("https:") and hop.url.startswith("http:")
    if host_of(hop.url) != host_of(first_url) or is_downgraded:
        request.cookies = {}
        request.headers.pop("Authorization", None)
        request.headers.pop("Cookie", None)
    request.meta["redirect_urls"] = list(dict.fromkeys([first_url, *(url for url, _ in passed)]))
    request.meta["redirect_reasons"] = [status for _, status in passed]
    return request

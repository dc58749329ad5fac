"""A scriptable news site on loopback that records what it is asked, as a server sees it."""

import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import Message
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Hit:
    at: float
    path: str
    headers: Message
    body: bytes = b""
    status: int = 0
    answered_at: float = float("inf")


@dataclass
class Answer:
    status: int = 200
    body: str | bytes = ""
    headers: dict = field(default_factory=dict)
    delay_s: float = 0
    hang_up: bool = False


def redirect(location, status=302):
    return Answer(status, headers={"Location": location})


def front_page(paths, head=""):
    teasers = "".join(
        f'<article><h2><a href="{path}">Council debates the harbour plan again</a></h2></article>'
        for path in paths
    )
    return f"<html><head><title>News</title>{head}</head><body><main>{teasers}</main></body></html>"


def story_page(key, last="", title=None, head="", after=""):
    title = title or f"Harbour plan {key} goes to a vote"
    paragraphs = [
        f"The council met on Tuesday to discuss item {key}, which would move the fish market.",
        "Supporters said that the old hall floods every winter and costs too much to repair.",
        "Opponents answered that traders would lose their customers if they left the quay.",
        "A decision is expected before the summer, once the surveyors have made their report.",
        last,
    ]
    text = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs if paragraph)
    return (
        f'<html><head><meta charset="utf-8"><title>{title}</title>{head}</head>'
        f"<body><article><h1>{title}</h1>{text}{after}</article></body></html>"
    )


def paragraphs(key, count=4):
    """Text that no other key shares."""
    chance = random.Random(str(key))

    def word():
        return "".join(chance.choice("bdgklmnprstv") + chance.choice("aeiou") for _ in range(3))

    def sentence():
        return f"The {word()} {word()} told the {word()} that {word()} {word()} was {word()}."

    return [f"{sentence()} {sentence()}" for _ in range(count)]


def own_story(key, *extra, title=None, head="", after="", count=4):
    """A story that, unlike `story_page`, has no paragraph in common with another."""
    title = title or f"Report on {paragraphs(key)[0][4:17]} goes to a vote"
    text = "".join(f"<p>{paragraph}</p>" for paragraph in (*paragraphs(key, count), *extra))
    return (
        f"<html><head><title>{title}</title>{head}</head>"
        f"<body><article><h1>{title}</h1>{text}</article>{after}</body></html>"
    )


def iso(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat()


def rss(*items):
    """Each item is a link, or a mapping from element names to texts."""
    entries = (item if isinstance(item, dict) else {"link": item} for item in items)
    bodies = ("".join(f"<{k}>{escape(v)}</{k}>" for k, v in entry.items()) for entry in entries)
    return f"<rss><channel>{''.join(f'<item>{body}</item>' for body in bodies)}</channel></rss>"


def sitemap(entries, *, kind="url", news=False):
    """`entries` maps each address to its date, or to None."""
    dated = "<n:news><n:publication_date>{}</n:publication_date></n:news>"
    stamp, root = dated if news else "<lastmod>{}</lastmod>", "urlset"
    if kind == "sitemap":
        root = "sitemapindex"
    body = "".join(
        f"<{kind}><loc>{escape(url)}</loc>{stamp.format(date) if date else ''}</{kind}>"
        for url, date in entries.items()
    )
    spaces = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:n="urn:news"'
    return f'<?xml version="1.0" encoding="UTF-8"?><{root} {spaces}>{body}</{root}>'


def in_turn(*answers):
    """A page that gives each answer once, and then the last for good."""
    remaining = list(answers)
    return lambda hit: remaining.pop(0) if len(remaining) > 1 else remaining[0]


class Site:
    """`pages` maps a path to HTML, an Answer, or a function of the Hit that returns either."""

    def __init__(self, address, clock=time.time, name=None, tls=None):
        self.pages = {"/": lambda hit: front_page(self.listed)}
        self.listed = []
        self.hits = []
        self._closing = threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                site._answer(self, Hit(clock(), self.path, self.headers), clock)

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                site._answer(self, Hit(clock(), self.path, self.headers, body), clock)

            def log_message(self, *args):
                pass

        class Server(ThreadingHTTPServer):
            def handle_error(self, request, client_address):
                """Clients that are killed or refuse a certificate are part of the tests."""

        self._server = Server((address, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.name = f"{name or address}:{self.port}"
        self.origin = f"{'https' if tls else 'http'}://{self.name}"
        self.url = f"{self.origin}/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, count=1):
        """List `count` new stories below the others, and return their paths."""
        paths = [f"/news/{len(self.listed) + n + 1}" for n in range(count)]
        self.pages.update({path: story_page(path) for path in paths})
        self.listed = [*self.listed, *paths]
        return paths

    def wait_for(self, crawl, path="/", times=1):
        """Wait until a page has been asked for this many more times."""
        wanted = len(self.asked(path)) + times
        crawl.until(lambda: len(self.asked(path)) >= wanted)

    def asked(self, path):
        return [hit for hit in self.hits if hit.path == path]

    @property
    def paths(self):
        return [hit.path for hit in self.hits]

    @property
    def stories_asked(self):
        return [path for path in self.paths if path.startswith("/news/")]

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler, hit, clock):
        self.hits.append(hit)
        answer = self.pages.get(hit.path, Answer(404))
        answer = answer(hit) if callable(answer) else answer
        answer = answer if isinstance(answer, Answer) else Answer(body=answer)
        self._closing.wait(answer.delay_s)
        hit.status, hit.answered_at = answer.status, clock()
        if answer.hang_up:
            handler.close_connection = True
            return
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        headers = {"Content-Type": "text/html", "Content-Length": len(body), **answer.headers}
        with suppress(ConnectionError):
            handler.send_response_only(answer.status)
            for name, value in headers.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(body)

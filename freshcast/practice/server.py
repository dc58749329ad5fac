"""Serves a desk's pages on loopback."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from freshcast.practice.desk import Desk, Rhythm
from freshcast.timeunits import isoformat


@contextmanager
def serve(rhythm: Rhythm) -> Iterator[str]:
    """Run a site in a thread, and give its front page's URL."""
    lock = threading.Lock()

    @cache
    def desk() -> Desk:
        """Opened by the first request, so that a slow start misses none of the early edits."""
        return Desk(rhythm, time.time())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            with lock:
                page = _render(desk(), self.path, time.time())
            body = (page or "").encode()
            with suppress(ConnectionError):
                self.send_response(HTTPStatus.OK if page else HTTPStatus.NOT_FOUND)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The crawl's log shares this terminal, and already says what was fetched."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def _render(desk: Desk, path: str, now: float) -> str | None:
    if path == "/":
        teasers = "".join(
            f'<article><h2><a href="/stories/{story.number}">{story.headline}</a></h2></article>'
            for story in desk.front_page(now)
        )
        return _document(desk.rhythm.name, "", f"<h1>{desk.rhythm.name}</h1>{teasers}")
    match = re.fullmatch(r"/stories/([0-9]{1,9})", path)
    if not match or not (story := desk.story(int(match[1]))):
        return None
    stamp = f'<meta property="article:published_time" content="{isoformat(story.published_at)}">'
    text = "".join(f"<p>{paragraph}</p>" for paragraph in story.paragraphs(now))
    return _document(story.headline, stamp, f"<article><h1>{story.headline}</h1>{text}</article>")


def _document(title: str, head: str, main: str) -> str:
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{title}</title>{head}'
        f"</head><body><main>{main}</main></body></html>"
    )

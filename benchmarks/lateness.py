"""How late due requests leave, while other hosts hang and large pages are being read.

Usage: python benchmarks/lateness.py [--seconds 30]

Lateness is what the server sees: the time from its last answer to the next poll, less the
interval. The same run measures an idle crawl, as the floor that this machine allows. Linux only.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

INTERVAL_S = 0.5
TARGET_S = 0.1
ADDRESSES = (f"127.0.0.{n}" for n in itertools.count(2))


def serve(page: Callable[[str], str]) -> str:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = b"" if self.path == "/robots.txt" else page(self.path).encode()
            with suppress(ConnectionError):
                self.send_response_only(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Quiet."""

    address = next(ADDRESSES)
    server = ThreadingHTTPServer((address, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{address}:{server.server_port}/"


def timed_site(polls: list[float]) -> str:
    def page(path: str) -> str:
        polls.append(time.monotonic())
        return "<html></html>"

    return serve(page)


def hanging_page(path: str) -> str:
    time.sleep(3600)
    return ""


def busy_page(path: str) -> str:
    """An endless supply of 100 KB stories, which keeps the crawl's core fully used."""
    if path == "/":
        first = int(time.monotonic() * 40)
        return "".join(f'<a href="/2026/01/story-{n}">x</a>' for n in range(first, first + 200))
    menu = "".join(f'<li><a href="/section/{n}">Section {n}</a></li>' for n in range(1800))
    text = f"<p>The council met on Tuesday to discuss {path} and its cost to the town.</p>" * 100
    return f"<html><body><nav><ul>{menu}</ul></nav><article>{text}</article></body></html>"


def lateness_s(other_sites: list[str], seconds: float) -> list[float]:
    polls: list[list[float]] = [[] for _ in range(10)]
    settings = {
        "FRESHCAST_POLICY": "uniform",
        "FRESHCAST_INTERVAL": INTERVAL_S,
        "FRESHCAST_MIN_INTERVAL": INTERVAL_S,
        "FRESHCAST_HOST_DELAY": 0.01,
        "FRESHCAST_BUDGET": "600000/minute",
        "CLOSESPIDER_TIMEOUT": seconds,
        "LOG_LEVEL": "ERROR",
    }
    command = [sys.executable, "-m", "freshcast", "crawl", *map(timed_site, polls), *other_sites]
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--set={name}={value}" for name, value in settings.items()]
        subprocess.run([*command, *flags], cwd=folder, check=True)
    return [b - a - INTERVAL_S for times in polls for a, b in itertools.pairwise(times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    seconds = parser.parse_args().seconds
    loads = {
        "idle": [],
        "30 hosts hanging": [serve(hanging_page) for _ in range(30)],
        "core saturated by reading": [serve(busy_page) for _ in range(4)],
    }
    floor_s = None
    for name, sites in loads.items():
        late_s = lateness_s(sites, seconds)
        median, p99, worst = np.percentile(late_s, [50, 99, 100])
        floor_s = floor_s or p99
        print(
            f"{name}: median {median * 1000:.0f} ms, p99 {p99 * 1000:.0f} ms "
            f"({p99 / floor_s:.1f} × idle), worst {worst * 1000:.0f} ms; "
            f"{np.mean(np.array(late_s) <= TARGET_S):.1%} of {len(late_s)} polls within 100 ms"
        )


if __name__ == "__main__":
    main()

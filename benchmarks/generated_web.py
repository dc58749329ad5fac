"""News sites on loopback for the deployment benchmarks, with pages of about 100 KB.

The pages are generated, and are built like real ones: menus, teasers, scripts and a story.
"""

import asyncio
import random
import resource
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache

Answering = Callable[[int, str], bytes]
"""From a site's number and a path to the body."""

_COMMON = "the of and to in a that for on with was said by at from as has will after".split()  # noqa: SIM905
_chance = random.Random(0)
_WORDS = [
    "".join(_chance.choice("bdgklmnprstv") + _chance.choice("aeiou") for _ in range(3))
    for _ in range(5000)
] + _COMMON * 200


def _sentence(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words)).capitalize()


@cache
def _frame() -> tuple[str, str]:
    chance = random.Random(1)

    def menu(count: int) -> str:
        item = '<li class="menu__item"><a class="menu__link" data-track="nav" href="/{0}"><span>{0}</span></a></li>'  # noqa: E501
        return (
            f"<ul>{''.join(item.format(chance.choice(_WORDS[:5000])) for _ in range(count))}</ul>"
        )

    card = (
        '<div class="card"><div class="card__media"><picture><img loading="lazy" alt="" '
        'src="/img/{0}.jpg"></picture></div><div class="card__body"><a href="/topic/{0}">{1}</a>'
        '<span class="card__label">{0}</span></div></div>'
    )
    cards = "".join(
        card.format(chance.choice(_WORDS[:5000]), _sentence(chance, 3)) for _ in range(75)
    )
    code = "".join(f'window.{w}=function(e){{return e.{w}||"{w}"}};' for w in _WORDS[:800])
    style = "".join(f".{word}{{margin:0 auto;color:#222}}" for word in _WORDS[:400])
    metas = "".join(f'<meta name="x-{word}" content="{word}">' for word in _WORDS[:30])
    return (
        f"{metas}<style>{style}</style><script>{code}</script></head>"
        f"<body><header><nav>{menu(130)}</nav></header><main>",
        f'</main><aside class="sidebar">{cards}</aside><footer>{menu(70)}</footer></body></html>',
    )


def _page(title: str, main: str, token: object) -> bytes:
    before, after = _frame()
    head = f'<meta charset="utf-8"><title>{title}</title><script>var served="{token}"</script>'
    return f"<!doctype html><html><head>{head}{before}{main}{after}".encode()


def story_path(number: int) -> str:
    return f"/news/{100_000 + number}/council-votes-on-the-plan"


@cache
def _story(site: int, path: str) -> tuple[str, str]:
    chance = random.Random(f"{site}{path}")
    title = _sentence(chance, 8)
    text = "".join(f"<p>{_sentence(chance, 22)}. {_sentence(chance, 20)}.</p>" for _ in range(16))
    return title, f"<article><h1>{title}</h1>{text}</article>"


def story_page(site: int, path: str, token: object = "") -> bytes:
    """`token` changes the bytes and not the story, as advertising does."""
    return _page(*_story(site, path), token)


def front_page(numbers: Iterable[int], token: object = "") -> bytes:
    teaser = '<article><h2><a href="{}">Council votes on the plan, part {}</a></h2></article>'
    return _page("News", "".join(teaser.format(story_path(n), n) for n in numbers), token)


class Web:
    """Each site has its own loopback address. `counts` has the requests, by kind."""

    def __init__(self, sites: int, answering: Answering) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.counts: Counter[str] = Counter()
        self.answering = answering
        self._asked: set[tuple[int, str]] = set()
        loop = asyncio.new_event_loop()
        self.urls = [loop.run_until_complete(self._listen(site)) for site in range(sites)]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _listen(self, site: int) -> str:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            try:
                while True:
                    body = self._answer(
                        site, (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                    )
                    head = (
                        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n"
                    )
                    writer.write(head % len(body) + body)
            except (asyncio.IncompleteReadError, ConnectionError):
                writer.close()

        address = f"127.2.{site // 250}.{site % 250 + 1}"
        server = await asyncio.start_server(serve, address, 0)
        return f"http://{address}:{server.sockets[0].getsockname()[1]}/"

    def _answer(self, site: int, path: str) -> bytes:
        kind = {"/": "poll", "/robots.txt": "robots"}.get(path, "revisit")
        if kind == "revisit" and (site, path) not in self._asked:
            self._asked.add((site, path))
            kind = "new"
        self.counts[kind] += 1
        return b"" if kind == "robots" else self.answering(site, path)


class NineToOne:
    """Sites that put up a new story for every nine revisits, and never answer in the same bytes."""

    def __init__(self, sites: int) -> None:
        self._story_requests = [0] * sites

    def __call__(self, site: int, path: str) -> bytes:
        token = random.random()
        if path == "/":
            newest = 9 + self._story_requests[site] // 10
            return front_page(range(newest, newest - 10, -1), token)
        self._story_requests[site] += 1
        return story_page(site, path, token)

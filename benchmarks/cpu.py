"""CPU per request, against plain Scrapy in the same run.

Usage: python benchmarks/cpu.py [--rounds 3]

Each figure is the crawl process's CPU over a stretch of requests that begins after its start-up.
"""

import argparse
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from statistics import median

from generated_web import Answering, NineToOne, Web, front_page, story_page
from processes import FLAT_OUT, cpu_s, start, stopping, wait_for

SITES, LISTED = 20, 30
PROJECT = {
    "SPIDER_MODULES": "peer_spiders",
    "TELNETCONSOLE_ENABLED": 0,
    "REMOTE_CONTROL_ENABLED": 0,
}
ADDON = {"ADDONS": '{"freshcast.Addon": 500}', "FRESHCAST_SPIDERS": "noop"}
IN_PROJECT = "import os; os.environ['SCRAPY_SETTINGS_MODULE'] = 'peer_spiders'"


@cache
def unchanged(site: int, path: str) -> bytes:
    return front_page(range(LISTED)) if path == "/" else story_page(site, path)


def cpu_ms(spider: str, settings: Mapping[str, object], answering: Answering, count: int) -> float:
    web = Web(SITES, answering)
    arguments = ["scrapy", "crawl", spider, "-a", f"urls={','.join(web.urls)}"]
    if spider == "news":
        arguments = ["freshcast", "crawl", *web.urls]
    with tempfile.TemporaryDirectory() as folder:
        process = start(arguments, settings, Path(folder), IN_PROJECT)
        with stopping(process):
            wait_for(lambda: web.counts["revisit"] >= SITES * LISTED, process)
            before, began_s = web.counts.copy(), cpu_s(process.pid)
            wait_for(lambda: web.counts.total() >= before.total() + count, process)
            made, used_s = web.counts - before, cpu_s(process.pid) - began_s
    each_ms = 1000 * used_s / made.total()
    mix = ", ".join(f"{made[kind]} {kind}" for kind in ("poll", "new", "revisit"))
    print(f"  {spider}{' with the add-on' * ('ADDONS' in settings)}: {each_ms:.2f} ms ({mix})")
    return each_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    whole, alone = [], []
    for _ in range(parser.parse_args().rounds):
        ours = cpu_ms("news", FLAT_OUT, NineToOne(SITES), 3000)
        whole.append(ours / cpu_ms("plain", PROJECT, NineToOne(SITES), 1500))
        ours = cpu_ms("noop", {**PROJECT, **ADDON, **FLAT_OUT}, unchanged, 6000)
        alone.append(ours / cpu_ms("noop", PROJECT, unchanged, 6000))
    for name, ratios, target in (("The whole job", whole, 0.5), ("The add-on alone", alone, 1.5)):
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name}: {median(ratios):.2f} of the peer's CPU ({spread}); target {target}")


if __name__ == "__main__":
    main()

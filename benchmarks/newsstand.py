"""Crawl captured news pages, and score the edits that the crawl reports against their labels.

Usage: python benchmarks/newsstand.py PATH/TO/newsstand.py [--seconds 70]

The newsstand is a separate tool that serves the captures on loopback; see docs/benchmarks.md.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

SETTINGS = {
    "FRESHCAST_INTERVAL": "5s",
    "FRESHCAST_MIN_INTERVAL": "1s",
    "FRESHCAST_HOST_DELAY": "0.01s",
    "FRESHCAST_BUDGET": "60000/minute",
    "LOG_LEVEL": "WARNING",
}


def run(tool: Path, policy: str, seconds: float) -> bool:
    stand = runpy.run_path(str(tool))["Newsstand"](3)
    settings = {**SETTINGS, "FRESHCAST_POLICY": policy, "CLOSESPIDER_TIMEOUT": seconds}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "freshcast", "crawl", *stand.urls, *flags]
        subprocess.run([*command, "-O", "items.jsonl"], cwd=folder, check=True)
        with Path(folder, "items.jsonl").open(encoding="utf-8") as lines:
            items = [json.loads(line) for line in lines]

    stories = Counter(item["site"] for item in items if item["event"] == "new")
    per_front_page = [stories[front.url.removeprefix("http://")] for front in stand.fronts]
    reported = {item["url"] for item in items if item["event"] == "update"}
    edits = {url for url, is_edit in stand.edited.items() if is_edit}
    found, false = len(reported & edits), len(reported - edits)
    requests = sum(len(site.hits) for site in [*stand.fronts, stand.articles])
    print(
        f"{policy}: stories per front page {per_front_page}; decoy requests "
        f"{len(stand.decoy.hits)}; edits {found} of {len(edits)}; false edits {false}; "
        f"requests {requests}"
    )
    is_complete = min(per_front_page) >= 30 and found >= 0.9 * len(edits)
    return is_complete and not stand.decoy.hits and false <= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--seconds", type=float, default=70)
    args = parser.parse_args()
    met = [run(args.tool, policy, args.seconds) for policy in ("forecast", "snapshot")]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()

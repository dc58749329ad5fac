"""How long the planner takes to make a plan, during which a crawl sends nothing.

Usage: python benchmarks/replanning.py
"""

import time

from freshcast.planning.budget import Budget
from freshcast.planning.memory import Memory
from freshcast.planning.planner import Planner
from freshcast.planning.rules import Rules
from freshcast.records import Listing, Story, Tally
from freshcast.timeunits import DAY, HOUR, MINUTE

MIDNIGHT = 20_000.0 * DAY
STORIES_PER_SITE = 200


def replanning_s(sites: int) -> float:
    names = [f"site-{n}.test" for n in range(sites)]
    memory = Memory(
        listings=[Listing(url=f"http://{name}/", site=name, polled_at=MIDNIGHT) for name in names],
        stories=[
            Story(
                url=f"http://{name}/{n}",
                site=name,
                position=n + 1,
                first_seen_at=MIDNIGHT - 10 * MINUTE * n,
                changed_at=MIDNIGHT - 10 * MINUTE * n,
                visited_at=MIDNIGHT,
            )
            for name in names
            for n in range(STORIES_PER_SITE)
        ],
        tallies=dict.fromkeys(names, Tally(new_pages=100, observed_s=DAY)),
    )
    planner = Planner(Rules(budget=Budget(1000 * sites, "day")), memory, MIDNIGHT)
    began = time.process_time()
    planner.take(MIDNIGHT + HOUR)
    return time.process_time() - began


if __name__ == "__main__":
    few, many = replanning_s(50), replanning_s(500)
    print(f"50 sites: {few:.2f} CPU-s; 500 sites: {many:.2f} CPU-s ({many / few:.1f} ×)")

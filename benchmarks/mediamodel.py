"""The link model: reference likelihoods, recovery of τ, and how the likelihood's cost grows.

Usage: python benchmarks/mediamodel.py [GRAPH]
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np

from freshcast.mediamodel import HostSpec, LinkGraph, compare, fit, generate, read_graph
from freshcast.timeunits import DAY, HOUR

RUNS = 100


def likelihoods(path: Path) -> None:
    graph = read_graph(path)
    comparison = compare(graph, fit(graph))
    figures = comparison.paper.log_likelihood | comparison.past_only.log_likelihood
    print(f"{len(graph.source)} links:", ", ".join(f"{m} {v:.3f}" for m, v in figures.items()))


def tau_recovery() -> None:
    for tau_s in (6 * HOUR, DAY, 3 * DAY):
        host = HostSpec(name="a", pages_per_day=50, tau_s=tau_s, links_per_page=1)
        for days in (42, 420):
            graphs = [generate([host], duration_s=days * DAY, seed=s).graph for s in range(RUNS)]
            line = f"τ {tau_s / HOUR:g} h, {np.mean([len(g.source) for g in graphs]):.0f} links:"
            for estimator in ("mle", "paper"):
                errors = (
                    np.array([fit(g, estimator=estimator).tau_s[0] for g in graphs]) / tau_s - 1
                )
                line += (
                    f" {estimator} bias {errors.mean():+.1%}, sd {errors.std():.1%}, "
                    f"{np.mean(np.abs(errors) < 0.05):.0%} of runs within 5%;"
                )
            print(line)


def scaling() -> None:
    def graph_of(links: int) -> LinkGraph:
        hosts = [
            HostSpec(name=f"h{n}", pages_per_day=100, tau_s=DAY, links_per_page=3)
            for n in range(20)
        ]
        return generate(hosts, duration_s=links / 5900 * DAY).graph

    def cpu_s(graph: LinkGraph) -> float:
        began = time.process_time()
        compare(graph, fit(graph))
        return time.process_time() - began

    small, large = graph_of(100_000), graph_of(1_000_000)
    small_s, large_s = (min(cpu_s(graph) for _ in range(3)) for graph in (small, large))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{len(large.source):,} links take {large_s:.1f} CPU-s, {large_s / small_s:.1f} × the time "
        f"of {len(small.source):,}; peak memory {peak_mb:.0f} MB, generating included"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path, nargs="?")
    if path := parser.parse_args().graph:
        likelihoods(path)
    scaling()
    tau_recovery()


if __name__ == "__main__":
    main()

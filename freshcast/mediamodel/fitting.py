"""The model's parameters, estimated from a graph (section 6.1)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from freshcast.arrays import Floats, Integers
from freshcast.mediamodel import lifetime
from freshcast.mediamodel.graph import LinkGraph
from freshcast.timeunits import DAY

Estimator = Literal["paper", "mle"]

_LEAST_YOUNG_LINKS = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class HostMatrix:
    """ρᵢₖ, the share of host i's links that go to host k. Only pairs with links are held."""

    from_host: Integers
    to_host: Integers
    share: Floats

    def shares(self, from_host: Integers, to_host: Integers) -> Floats:
        """ρ for each pair of host numbers."""
        held, asked = (
            i << 32 | k for i, k in ((self.from_host, self.to_host), (from_host, to_host))
        )
        places = np.minimum(np.searchsorted(held, asked), len(held) - 1)
        return np.where(held[places] == asked, self.share[places], 0.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    estimator: Estimator
    tau_s: Floats
    """For each host."""
    pooled_tau_s: float
    """From all hosts' links together."""
    is_pooled: np.typing.NDArray[np.bool_]
    """Hosts with under 50 young links, or no positive estimate, take the pooled τ."""
    shows_decay: bool
    """False if even the pooled estimate failed; the mean age of links then stands in for it."""
    host_matrix: HostMatrix


def fit(graph: LinkGraph, *, estimator: Estimator = "paper", bin_s: float = DAY) -> Fit:
    """Estimate each host's τ, from links younger than ten bins, and the host matrix.

    Raises:
        ValueError: the graph has no links, or an argument is out of range.
    """
    if estimator not in ("paper", "mle") or not bin_s > 0:
        raise ValueError("estimator must be 'paper' or 'mle', and bin_s positive")
    if not len(graph.source):
        raise ValueError("the graph has no links to fit")
    ages_s = graph.ages_s

    def estimate(links: Integers, born: Floats, host: int | None = None) -> float | None:
        if estimator == "paper":
            return lifetime.tau_by_histogram(ages_s[links], bin_s)
        sources = graph.source[links]
        is_internal = (graph.host[sources] == host) | (host is None)
        return lifetime.tau_by_likelihood(
            born, graph.born[sources], ages_s[links], is_internal, bin_s
        )

    pooled_s = estimate(np.arange(len(ages_s)), np.sort(graph.born))
    own_s = np.full(len(graph.hosts), np.nan)
    for host, pages, links in graph.by_host():
        if np.count_nonzero(ages_s[links] < lifetime.BINS * bin_s) >= _LEAST_YOUNG_LINKS:
            own_s[host] = estimate(links, graph.born[pages], host) or np.nan
    fallback_s = pooled_s or float(ages_s.mean()) or bin_s
    return Fit(
        estimator=estimator,
        tau_s=np.nan_to_num(own_s, nan=fallback_s),
        pooled_tau_s=fallback_s,
        is_pooled=np.isnan(own_s),
        shows_decay=pooled_s is not None,
        host_matrix=_host_matrix(graph),
    )


def _host_matrix(graph: LinkGraph) -> HostMatrix:
    sources, targets = graph.host[graph.source], graph.host[graph.target]
    pairs, links = np.unique(sources * len(graph.hosts) + targets, return_counts=True)
    from_host, to_host = np.divmod(pairs, len(graph.hosts))
    return HostMatrix(
        from_host=from_host, to_host=to_host, share=links / np.bincount(sources)[from_host]
    )

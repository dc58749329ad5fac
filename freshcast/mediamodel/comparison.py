"""The validation of section 6.2, and a fair counterpart to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from freshcast.arrays import Floats
from freshcast.mediamodel.attractiveness import MODELS
from freshcast.mediamodel.fitting import Fit
from freshcast.mediamodel.graph import LinkGraph
from freshcast.mediamodel.likelihood import (
    ONLINE,
    log_probabilities,
    log_probabilities_without_hosts,
)

PAST_ONLY_MODELS = ("d", "e", "de", ONLINE)

_TIE = 1e-9


@dataclass(frozen=True, slots=True, kw_only=True)
class Tables:
    """The paper's Tables 1 to 3."""

    log_likelihood: dict[str, float]
    """The mean of ln p over the links."""
    winner: dict[str, float]
    """The share of links on which each model is the likeliest. Ties share the win."""
    competition: dict[str, dict[str, float]]
    """[a][b] is the share of links on which a is likelier than b."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    paper: Tables
    """The paper's own. Its q is computed from the very links being predicted, so models with q
    are flattered, and win even on graphs that were generated without quality."""
    past_only: Tables
    """Models that score each link from earlier links only."""
    log_probabilities: dict[str, Floats]
    """ln p of each link, by model."""
    without_host_matrix: Floats
    """ln p of each link under `d` when hosts are ignored."""


def compare(graph: LinkGraph, fitted: Fit) -> Comparison:
    """Add the links in historical order, and see how likely each model finds them."""
    if len(fitted.tau_s) != len(graph.hosts):
        raise ValueError("the fit is for another graph; use compare(graph, fit(graph))")
    logs = log_probabilities(graph, fitted, (*MODELS, ONLINE))
    return Comparison(
        paper=_tables(logs, MODELS),
        past_only=_tables(logs, PAST_ONLY_MODELS),
        log_probabilities=logs,
        without_host_matrix=log_probabilities_without_hosts(graph, fitted, "d"),
    )


def _tables(logs: Mapping[str, Floats], models: Sequence[str]) -> Tables:
    best = logs[models[0]].copy()
    for model in models:
        np.maximum(best, logs[model], out=best)
    wins = {model: logs[model] >= best - _TIE for model in models}
    winners = np.sum(list(wins.values()), axis=0)
    return Tables(
        log_likelihood={model: float(logs[model].mean()) for model in models},
        winner={model: float(np.mean(wins[model] / winners)) for model in models},
        competition={
            a: {b: float(np.mean(logs[a] > logs[b] + _TIE)) for b in models if b != a}
            for a in models
        },
    )

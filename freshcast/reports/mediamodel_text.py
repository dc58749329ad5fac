"""What `freshcast mediamodel` prints, as tables and as JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from freshcast.mediamodel import LinkGraph, estimate_quality
from freshcast.mediamodel.comparison import Comparison, Tables
from freshcast.mediamodel.fitting import Fit
from freshcast.reports.console import say, table
from freshcast.timeunits import format_duration

NO_DECAY = "The links' ages give no τ, so their mean age stands in for it. Try another --bin."
_PAPER_NOTE = (
    "The paper's comparison leaks the future: q is computed from the final in-degrees, which are "
    "the links being predicted. Models with q win even on graphs made without quality."
)
_PAST_ONLY_NOTE = (
    "This comparison uses past links only. 'online' is q·e with q = (1 + links so far)/(1 + links "
    "expected so far). Only each host's τ, links per page and matrix row come from the whole graph."
)
_HOSTS_SHOWN, _MATRIX_HOSTS_SHOWN, _PAGES_SHOWN = 20, 6, 5
_RECENCY_BINS = (1, 2, 5, 10, 30, 100)


def fit_summary(graph: LinkGraph, paper: Fit, mle: Fit, bin_s: float) -> dict[str, Any]:
    pages = np.bincount(graph.host, minlength=len(graph.hosts))
    links = np.bincount(graph.host[graph.target], minlength=len(graph.hosts))
    fits = {"paper": paper, "mle": mle}
    matrix: dict[str, dict[str, float]] = {}
    rho = paper.host_matrix
    for i, k, share in zip(rho.from_host, rho.to_host, rho.share.tolist(), strict=True):
        matrix.setdefault(graph.hosts[i], {})[graph.hosts[k]] = share
    best = np.argsort(-graph.in_degree, kind="stable")[:_PAGES_SHOWN]
    ages_s = [bins * bin_s for bins in _RECENCY_BINS]
    return {
        **_graph_summary(graph),
        "pooled_tau_s": {
            n: fit.pooled_tau_s if fit.shows_decay else None for n, fit in fits.items()
        },
        "hosts": {
            graph.hosts[host]: {
                "pages": int(pages[host]),
                "in_links": int(links[host]),
                "tau_s": {name: float(fit.tau_s[host]) for name, fit in fits.items()},
                "is_pooled": {name: bool(fit.is_pooled[host]) for name, fit in fits.items()},
            }
            for host in np.argsort(-links, kind="stable").tolist()
        },
        "host_matrix": matrix,
        "recency": [
            {"age_s": age_s, "share_older": share}
            for age_s, share in zip(ages_s, graph.recency(ages_s).tolist(), strict=True)
        ],
        "best_pages": [
            {
                "page": graph.pages[page]
                if graph.pages
                else f"a page of {graph.hosts[graph.host[page]]}",
                "quality": {
                    m: float(estimate_quality(m, graph.in_degree[page])) for m in ("qe", "dqe")
                },
            }
            for page in best.tolist()
        ],
    }


def show_fit(summary: dict[str, Any]) -> None:
    _show_graph(summary)
    hosts = list(summary["hosts"].items())
    of_all = f" (the {_HOSTS_SHOWN} most linked; --json has all)" * (len(hosts) > _HOSTS_SHOWN)
    _heading(f"τ by host{of_all}")
    pooled = summary["pooled_tau_s"]
    table(
        ["Host", "Pages", "In-links", "τ, paper's estimator", "τ, censored MLE"],
        [
            *(
                [
                    *(name, f"{host['pages']:,}", f"{host['in_links']:,}"),
                    *(
                        format_duration(t, 2) + " *" * host["is_pooled"][n]
                        for n, t in host["tau_s"].items()
                    ),
                ]
                for name, host in hosts[:_HOSTS_SHOWN]
            ),
            [
                *("pooled", f"{summary['pages']:,}", f"{summary['links']:,}"),
                *(format_duration(tau_s, 2) if tau_s else "none" for tau_s in pooled.values()),
            ],
        ],
    )
    if any(any(host["is_pooled"].values()) for _, host in hosts[:_HOSTS_SHOWN]):
        say("* Too few young links, or no positive estimate: the pooled τ is used.")
    if not all(pooled.values()):
        say(NO_DECAY)

    names = [name for name, _ in hosts[:_MATRIX_HOSTS_SHOWN]]
    _heading("Host matrix: the share of each row's links that go to each column")
    shares = summary["host_matrix"]
    table(
        ["From", *names],
        ([i, *(f"{shares.get(i, {}).get(k, 0):.2f}" for k in names)] for i in names),
    )

    _heading("Recency e(T): the share of links between pages more than T apart")
    curve = summary["recency"]
    table(
        ["T", *(format_duration(point["age_s"]) for point in curve)],
        [["e(T)", *(f"{point['share_older']:.3f}" for point in curve)]],
    )
    _heading("Highest qualities")
    table(
        ["Page", "q under qe", "q under dqe"],
        (
            [best["page"], *(f"{q:.2f}" for q in best["quality"].values())]
            for best in summary["best_pages"]
        ),
    )


def comparison_summary(graph: LinkGraph, fitted: Fit, comparison: Comparison) -> dict[str, Any]:
    return {
        **_graph_summary(graph),
        "estimator": fitted.estimator,
        "note": _PAPER_NOTE,
        **asdict(comparison.paper),
        "d_without_host_matrix": float(comparison.without_host_matrix.mean()),
        "past_only": {"note": _PAST_ONLY_NOTE, **asdict(comparison.past_only)},
    }


def show_comparison(graph: LinkGraph, fitted: Fit, comparison: Comparison) -> None:
    _show_graph(_graph_summary(graph))
    say(
        "Models are named by their factors: degree d, quality q, and recency e = exp(−age/τ). "
        f"Pooled τ is {format_duration(fitted.pooled_tau_s)}, by --estimator {fitted.estimator}."
    )
    _show_tables("As in the paper", _PAPER_NOTE, comparison.paper)
    say(f"Without the host matrix, d scores {comparison.without_host_matrix.mean():.2f}.")
    _show_tables("Past links only", _PAST_ONLY_NOTE, comparison.past_only)


def _show_tables(title: str, note: str, tables: Tables) -> None:
    _heading(title)
    say(note)
    models = list(tables.log_likelihood)
    say()
    table(
        ["", *models],
        [
            ["Log-likelihood per link", *(f"{v:.2f}" for v in tables.log_likelihood.values())],
            ["Winner: share of links", *(f"{v:.2f}" for v in tables.winner.values())],
        ],
    )
    say()
    table(
        ["Competition: row beats column", *models],
        (
            [a, *(f"{beats[b]:.2f}" if b in beats else "-" for b in models)]
            for a, beats in tables.competition.items()
        ),
    )


def _graph_summary(graph: LinkGraph) -> dict[str, Any]:
    return {
        "pages": len(graph.born),
        "links": len(graph.source),
        "internal_share": float(np.mean(graph.host[graph.source] == graph.host[graph.target])),
        "dropped_links": graph.dropped,
    }


def _show_graph(summary: dict[str, Any]) -> None:
    say(
        f"{summary['pages']:,} pages and {summary['links']:,} links, "
        f"{summary['internal_share']:.0%} of them within a host."
    )
    if dropped := [f"{n:,} {reason}" for reason, n in summary["dropped_links"].items() if n]:
        say(f"Links left out: {', '.join(dropped)}.")


def _heading(title: str) -> None:
    say()
    say(title, bold=True)

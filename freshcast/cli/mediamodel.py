"""`freshcast mediamodel`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from freshcast.cli import common
from freshcast.errors import ConfigError, DataError
from freshcast.timeunits import DAY

if TYPE_CHECKING:
    from freshcast.mediamodel import LinkGraph

app = typer.Typer(no_args_is_help=True, help="The Media Web model of links between pages.")

GraphArgument = Annotated[
    Path | None, typer.Argument(help="A graph's folder, or a MemeTracker file.", show_default=False)
]
CrawlOption = Annotated[
    str | None, typer.Option("--database", help="Use the links that a crawl recorded instead.")
]
BinOption = Annotated[
    str, typer.Option("--bin", help="τ is estimated from links younger than ten of these.")
]

_MOST_GENERATED = 50_000_000


class Estimator(StrEnum):
    PAPER = "paper"
    MLE = "mle"


@app.command()
def fit(
    graph: GraphArgument = None,
    database: CrawlOption = None,
    bin_length: BinOption = "1d",
    as_json: common.JsonOption = False,
    plot: common.PlotOption = None,
) -> None:
    """Estimate each host's τ both ways, the host matrix, qualities and the recency curve."""
    from freshcast import mediamodel
    from freshcast.reports import mediamodel_text

    bin_s = common.duration_s("--bin", bin_length, "1d")
    common.check_outputs(plot)
    links = _load(graph, database)
    paper, mle = (mediamodel.fit(links, estimator=name.value, bin_s=bin_s) for name in Estimator)
    summary = mediamodel_text.fit_summary(links, paper, mle, bin_s)
    if as_json:
        typer.echo(json.dumps(summary, indent=1))
    else:
        mediamodel_text.show_fit(summary)
    if plot:
        from freshcast.reports import mediamodel_plots

        with common.plain_file_errors(plot):
            mediamodel_plots.draw_fit(links, paper, mle, bin_s, plot)


@app.command()
def compare(
    graph: GraphArgument = None,
    database: CrawlOption = None,
    estimator: Annotated[Estimator, typer.Option(help="How to estimate τ.")] = Estimator.PAPER,
    bin_length: BinOption = "1d",
    as_json: common.JsonOption = False,
    plot: common.PlotOption = None,
) -> None:
    """Compare the attractiveness functions by how likely they find the graph's links."""
    from freshcast import mediamodel
    from freshcast.reports import mediamodel_text

    bin_s = common.duration_s("--bin", bin_length, "1d")
    common.check_outputs(plot)
    links = _load(graph, database)
    fitted = mediamodel.fit(links, estimator=estimator.value, bin_s=bin_s)
    comparison = mediamodel.compare(links, fitted)
    if not fitted.shows_decay:
        common.warn([mediamodel_text.NO_DECAY])
    if as_json:
        summary = mediamodel_text.comparison_summary(links, fitted, comparison)
        typer.echo(json.dumps(summary, indent=1))
    else:
        mediamodel_text.show_comparison(links, fitted, comparison)
    if plot:
        from freshcast.reports import mediamodel_plots

        with common.plain_file_errors(plot):
            mediamodel_plots.draw_comparison(links, comparison, plot)


@app.command()
def generate(
    folder: Annotated[Path, typer.Argument(help="Where to write the graph.")],
    model: Annotated[str, typer.Option(help="d, q, e, dq, de, qe or dqe.")] = "qe",
    hosts: Annotated[int, typer.Option(min=1, max=2000, help="How many hosts.")] = 3,
    days: Annotated[int, typer.Option(min=1, max=36500, help="How long the graph grows.")] = 60,
    pages_per_day: Annotated[int, typer.Option(min=1, help="On each host.")] = 100,
    links_per_page: Annotated[float, typer.Option(help="On average.")] = 2,
    tau: Annotated[str, typer.Option(help="The lifetime of attractiveness.")] = "1d",
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same graph.")] = 0,
    plot: common.PlotOption = None,
) -> None:
    """Grow a random graph by the model. The plot sets it against Theorems 1 and 2."""
    from freshcast import mediamodel

    tau_s = common.duration_s("--tau", tau, "1d")
    common.check_outputs(plot)
    if model not in mediamodel.MODELS:
        raise ConfigError(f"--model {model!r} is none of {', '.join(mediamodel.MODELS)}.")
    if not (
        links_per_page > 0
        and hosts * days * pages_per_day * (1 + links_per_page) <= _MOST_GENERATED
    ):
        raise ConfigError(
            "--links-per-page must be positive, and the graph at most "
            f"{_MOST_GENERATED:,} pages and links."
        )
    if any(folder.glob("pages.[ct]sv*")) or any(folder.glob("links.[ct]sv*")):
        raise ConfigError(f"{folder} already holds a graph. Name a new folder.")
    specs = [
        mediamodel.HostSpec(
            name=f"host-{n + 1}",
            pages_per_day=pages_per_day,
            tau_s=tau_s,
            links_per_page=links_per_page,
        )
        for n in range(hosts)
    ]
    generated = mediamodel.generate(specs, model=model, duration_s=days * DAY, seed=seed)
    graph = generated.graph
    with common.plain_file_errors(folder):
        mediamodel.write_graph(graph, folder)
    typer.echo(f"Wrote {len(graph.born):,} pages and {len(graph.source):,} links to {folder}.")
    if plot:
        from freshcast.reports import mediamodel_plots

        if not len(graph.source):
            raise DataError("The graph has no links to plot. Raise --days or --links-per-page.")
        with common.plain_file_errors(plot):
            mediamodel_plots.draw_generated(generated, model, tau_s, plot)


def _load(path: Path | None, database: str | None) -> "LinkGraph":
    if (database := common.database_instead_of(path, database)) is not None:
        from freshcast.store.database import Database
        from freshcast.store.links import link_graph

        with Database(database) as opened, opened.reading() as connection:
            graph = link_graph(connection)
    elif path:
        from freshcast.mediamodel import read_graph

        graph = read_graph(path)
    else:
        raise ConfigError(
            "Name a graph's folder, a MemeTracker file, or a crawl's --database. "
            "To make a graph to try: freshcast mediamodel generate FOLDER"
        )
    common.warn(graph.problems)
    if not len(graph.source):
        raise DataError(
            f"There is nothing to fit: none of the {len(graph.born):,} pages links to an earlier "
            "one. The model needs a longer crawl or a larger graph."
        )
    return graph

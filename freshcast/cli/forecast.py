"""`freshcast forecast`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from freshcast.cli import common
from freshcast.terminal import printable
from freshcast.timeunits import DAY, HOUR


class Model(StrEnum):
    AUTO = "auto"
    PAPER = "paper"


class Criterion(StrEnum):
    AIC = "aic"
    BIC = "bic"


def forecast(
    trace: Annotated[
        Path | None, typer.Argument(help="A trace's folder. Without one, a generated trace.")
    ] = None,
    database: Annotated[str | None, typer.Option(help="Read a crawl's database instead.")] = None,
    source: Annotated[str | None, typer.Option(help="Only this source or site.")] = None,
    model: Annotated[Model, typer.Option(help="The crawl's model, or the paper's.")] = Model.AUTO,
    criterion: Annotated[
        Criterion, typer.Option(help="How the paper's model chooses its ARMA order.")
    ] = Criterion.BIC,
    history: Annotated[
        str | None, typer.Option(help="How much to fit on. By default 8w, or 4/5 of shorter data.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How many days to backtest.")] = 14,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every prediction as CSV.")
    ] = None,
    plot: common.PlotOption = None,
) -> None:
    """Fit a forecast on the history, and backtest it on the days after."""
    history_s = None
    if history is not None:
        history_s = round(common.duration_s("--history", history, "8w", least_s=0) / HOUR) * HOUR
    common.check_outputs(plot, predictions)
    database = common.database_instead_of(trace, database)

    from freshcast.evaluation import backtests, sources, trial
    from freshcast.reports import forecast_text

    if database is not None:
        series = sources.from_database(database)
    elif trace:
        series, problems = sources.from_trace(trace)
        common.warn(problems)
    else:
        typer.echo("No trace was given, so this is a generated one. Name a trace, or --database.")
        before_s = trial.USUAL_HISTORY_S if history_s is None else history_s
        series = sources.generated(before_s + days * DAY)
    window = backtests.choose_window(series, history_s, days * DAY, latest=database is not None)
    runs = backtests.run(sources.only(series, source), window, model.value, criterion.value)

    forecast_text.show(runs, window, model.value)
    if predictions:
        with common.plain_file_errors(predictions):
            backtests.write_predictions(runs, predictions)
    if plot:
        from freshcast.reports import forecast_plot

        busiest = max(runs, key=lambda run: run.events)
        with common.plain_file_errors(plot):
            forecast_plot.draw(busiest, plot)
        choice = ", the busiest source; choose another with --source" if len(runs) > 1 else ""
        typer.echo(f"{plot} shows {printable(busiest.name)}{choice}.")

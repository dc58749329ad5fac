"""Forecasts of how often a site changes: model, fit, results.

>>> results = AutoModel(HourlySeries.from_events(times, start, end, timezone="Europe/Paris")).fit()
>>> results.forecast(6).expected

After Calzarossa and Tessera, "Modeling and predicting temporal patterns of web content changes"
(2015). See docs/forecasting.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from freshcast.forecasting.auto import AutoModel
    from freshcast.forecasting.backtesting import backtest
    from freshcast.forecasting.paper import PaperModel
    from freshcast.forecasting.results import Results
    from freshcast.forecasting.series import HourlySeries
    from freshcast.forecasting.spectrum import autocorrelation, periodogram

__all__ = [
    "AutoModel",
    "HourlySeries",
    "PaperModel",
    "Results",
    "autocorrelation",
    "backtest",
    "periodogram",
]
_MODULES = {
    "AutoModel": "auto",
    "HourlySeries": "series",
    "PaperModel": "paper",
    "Results": "results",
    "autocorrelation": "spectrum",
    "backtest": "backtesting",
    "periodogram": "spectrum",
}


def __getattr__(name: str) -> object:
    # Imported on demand: a crawl uses this package's plain numbers, and must not load statsmodels.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

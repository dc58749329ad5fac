"""The short-term part of a forecast: ARMA on what the periodic curve leaves over."""

import warnings

import numpy as np
from statsmodels.tsa.arima.model import ARIMA

from freshcast.forecasting.periodic import Floats

ORDER = (2, 2)
"""The order that fitted all three of the paper's sites."""


def forecast_irregular(irregular: Floats, hours: int) -> Floats | None:
    """The next `hours` values of a series in which NaN is missing; None if ARMA cannot say."""
    if np.nanstd(irregular) < 1e-6:
        return None
    with warnings.catch_warnings():
        # statsmodels warns of its own starting values and of flat likelihoods; the result is
        # judged below instead.
        warnings.simplefilter("ignore")
        try:
            results = ARIMA(irregular, order=(ORDER[0], 0, ORDER[1]), trend="n").fit()
        except (np.linalg.LinAlgError, ValueError):
            return None
        predicted: Floats = np.asarray(results.forecast(hours), dtype=np.float64)
    is_plausible = np.all(np.abs(predicted) <= np.nanmax(np.abs(irregular)))
    return predicted if is_plausible else None

"""What a refit gives the planner for one site."""

from dataclasses import dataclass

from freshcast.forecasting.forecast import Forecast
from freshcast.forecasting.hazard import EditHazard


@dataclass(frozen=True, slots=True)
class SiteModels:
    forecast: Forecast
    hazard: EditHazard | None = None
    """None until enough stories have been revisited."""

"""A fitted forecast, as the plain numbers that are stored and planned with."""

from dataclasses import dataclass

from freshcast.timeunits import HOUR

HOURS_A_DAY = 24
HOURS_A_WEEK = 7 * HOURS_A_DAY


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    """A site's expected changes (new pages and updates) in any UTC hour."""

    method: str
    weekly: tuple[float, ...]
    """The periodic part, by hours since the epoch modulo a week."""
    origin: int = 0
    """The start of the first hour after the data."""
    corrections: tuple[float, ...] = ()
    """What ARMA adds in each hour from `origin`."""
    new_share: float = 1.0
    """The share of changes that are new pages."""

    def changes_in_hour(self, moment: float) -> float:
        hour = int(moment // HOUR)
        ahead = hour - self.origin // HOUR
        correction = self.corrections[ahead] if 0 <= ahead < len(self.corrections) else 0.0
        return max(0.0, self.weekly[hour % HOURS_A_WEEK] + correction)

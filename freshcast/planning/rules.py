"""What the user asks of the planner."""

from dataclasses import dataclass
from enum import StrEnum

from freshcast.planning.budget import Budget
from freshcast.records import DEFAULT_TAU_S
from freshcast.timeunits import HOUR, MINUTE

# Eight lifetimes leave 0.03% of a story's attention.
_LIFETIMES_FOLLOWED = 8


class Policy(StrEnum):
    FORECAST = "forecast"
    """Polls, first fetches and revisits go where change is predicted, at one price."""
    SNAPSHOT = "snapshot"
    """The paper's crawl: each listing and every page on it, every interval."""
    UNIFORM = "uniform"
    """Listings every interval, and each story once."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    budget: Budget
    policy: Policy = Policy.FORECAST
    interval_s: float = 15 * MINUTE
    min_interval_s: float = MINUTE
    max_interval_s: float = 6 * HOUR
    host_delay_s: float = 1.0
    revisits: bool = True
    fixed_tau_s: float | None = None
    """The lifetime of attention; if None, each site's is learned."""

    @property
    def time_scale_s(self) -> float:
        """What the edit hazard, and how long stories are followed, are measured in."""
        return self.fixed_tau_s or DEFAULT_TAU_S

    @property
    def bounded_interval_s(self) -> float:
        return min(max(self.interval_s, self.min_interval_s), self.max_interval_s)

    @property
    def follow_unlisted_s(self) -> float:
        """How long after its last change a story that no listing shows is still revisited."""
        return _LIFETIMES_FOLLOWED * self.time_scale_s

    @property
    def slice_s(self) -> float:
        """The step in which the future is foreseen, and how often each site is reviewed."""
        return min(HOUR, max(self.budget.window_s / 24, self.time_scale_s / 6))

    @property
    def has_short_windows(self) -> bool:
        """Whether a window is too short to be priced without the next ones."""
        return self.budget.window_s < self.slice_s

    @property
    def longest_plan_s(self) -> float:
        """The longest that a price stands."""
        return min(max(self.budget.window_s, self.slice_s) / 12, 15 * MINUTE, self.budget.window_s)

    @property
    def polls_by_rate(self) -> bool:
        return self.policy is Policy.FORECAST

    @property
    def revisits_by_hazard(self) -> bool:
        return self.revisits and self.policy is Policy.FORECAST

    @property
    def revisits_by_snapshot(self) -> bool:
        return self.revisits and self.policy is Policy.SNAPSHOT

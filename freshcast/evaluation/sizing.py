"""Finds the smallest budget at which a policy reaches a target."""

import math

from freshcast.evaluation.runs import Run, Runner
from freshcast.timeunits import DAY

_MOST_RUNS = 10
_TOLERANCE = 0.02
_LARGEST_STEP = 4
_FULLY_SPENT = 0.8


def smallest_budgets(target_delay_s: float, runner: Runner) -> list[Run]:
    return [smallest_budget("mean_delay_s", target_delay_s, runner)]


def smallest_budget(metric: str, target: float, runner: Runner) -> Run:
    """The cheapest run found with `metric` at or under `target`; if none is, the richest tried.

    Both metrics fall roughly as one over the requests that first fetches leave, so each guess is
    usually close. The answer is within 2% of the target, or of a budget that misses it.
    """
    trial = runner.trial
    windows = trial.days * DAY / trial.budget.window_s
    too_small, enough, limit = 0, None, trial.budget.limit
    for _ in range(_MOST_RUNS):
        run = runner.at(limit)
        ratio = run.metrics[metric] / target
        if ratio <= 1:
            enough = run
        elif enough or run.metrics["requests"] >= _FULLY_SPENT * limit * windows:
            too_small = limit
        else:
            break  # it leaves requests unspent, so more would not help
        most = enough.budget.limit if enough else math.inf
        if 1 - _TOLERANCE <= ratio <= 1 or most <= max(too_small * (1 + _TOLERANCE), too_small + 1):
            break
        stories = run.metrics["pages"] / windows * trial.days / (trial.days - 1)
        step = min(max(ratio * (1 + _TOLERANCE / 2), 1 / _LARGEST_STEP), _LARGEST_STEP)
        limit = math.ceil(stories + max(limit - stories, stories / 4) * step)
        if not too_small < limit < most:
            limit = (too_small + int(most) + 1) // 2 if enough else 2 * too_small
    return enough or run

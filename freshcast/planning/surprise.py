"""Tells a real surge of publishing from the luck of the draw."""

import math

# Each regime is a prior probability, and the shape and mean of a gamma prior on the rate's factor.
_USUAL = (0.98, 20.0, 1.0)
_SURGING = (0.02, 1.5, 6.0)


def rate_factor(seen: float, expected: float) -> float:
    """The likely ratio of the true rate to the forecast: near 1, unless `seen` is far above it."""
    evidence, factors = [], []
    for prior, shape, mean in (_USUAL, _SURGING):
        rate = shape / mean
        evidence.append(
            math.log(prior)
            + shape * math.log(rate)
            - math.lgamma(shape)
            + math.lgamma(shape + seen)
            - (shape + seen) * math.log(rate + expected)
        )
        factors.append((shape + seen) / (rate + expected))
    surge_odds = math.exp(min(evidence[1] - evidence[0], 50))
    return (factors[0] + surge_odds * factors[1]) / (1 + surge_odds)

"""The attractiveness functions (section 4), and the qualities that they imply (section 6.1)."""

import numpy as np
from numpy.typing import ArrayLike

from freshcast.arrays import Floats

MODELS = ("d", "q", "e", "dq", "de", "qe", "dqe")
"""Each is named by its factors: degree d, quality q, and recency e = exp(−age/τ)."""


def check_model(model: str) -> None:
    if model not in MODELS:
        raise ValueError(f"{model!r} is not a model; choose one of {', '.join(MODELS)}")


def attractiveness(
    model: str,
    *,
    in_degree: ArrayLike = 0,
    quality: ArrayLike = 1,
    age_s: ArrayLike = 0,
    tau_s: float = np.inf,
) -> Floats:
    """The product of the model's factors. d is the in-degree plus 1, so that new pages count."""
    check_model(model)
    degrees, qualities, ages = np.broadcast_arrays(in_degree, quality, age_s)
    factors = {"d": degrees + 1.0, "q": qualities, "e": np.exp(-ages / tau_s)}
    return np.asarray(np.prod([factors[name] for name in model], axis=0), dtype=np.float64)


def estimate_quality(model: str, final_in_degree: ArrayLike) -> Floats:
    """q, up to a factor for each host, by inverting Theorem 1; 1 where the model has no q."""
    check_model(model)
    degree = np.asarray(final_in_degree, dtype=np.float64)
    if "q" not in model:
        return np.ones_like(degree)
    # The paper's ln D is zero or undefined for the many pages with one link or none.
    return np.log1p(degree) if "d" in model else degree

"""Trigonometric polynomials, as in Calzarossa and Tessera (2015), section 5.2."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class TrigPolynomial:
    """a₀ + Σ aₖ·sin(2πkt/T) + bₖ·cos(2πkt/T), with coefficients in the order a₀, a₁, b₁, a₂…"""

    period: int
    coefficients: tuple[float, ...]

    @property
    def degree(self) -> int:
        return len(self.coefficients) // 2

    def __call__(self, times: Floats) -> Floats:
        values: Floats = _terms(times, self.period, self.degree) @ np.array(self.coefficients)
        return values


def fit_trig_polynomial(
    times: Floats, values: Floats, *, period: int, max_degree: int
) -> TrigPolynomial:
    """Fit by least squares, choosing the degree by AIC."""

    def fit(degree: int) -> TrigPolynomial:
        coefficients = np.linalg.lstsq(_terms(times, period, degree), values)[0]
        return TrigPolynomial(period, tuple(coefficients.tolist()))

    def aic(polynomial: TrigPolynomial) -> float:
        # The floor stops rounding error from choosing among perfect fits.
        variance = max(float(np.mean((values - polynomial(times)) ** 2)), 1e-12)
        return len(values) * math.log(variance) + 2 * len(polynomial.coefficients)

    return min(map(fit, range(max_degree + 1)), key=aic)


def _terms(times: Floats, period: int, degree: int) -> Floats:
    angle = 2 * np.pi * (times % period) / period
    waves = [wave(k * angle) for k in range(1, degree + 1) for wave in (np.sin, np.cos)]
    return np.column_stack([np.ones_like(angle), *waves])

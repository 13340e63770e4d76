"""Fit the polynomials of the C core, and print their coefficients as C literals."""

from collections.abc import Callable

import numpy as np
from iapws import IAPWS97
from scipy.optimize import linprog

Curve = Callable[[np.ndarray], np.ndarray]


def minimax(target: Curve, weight: Curve, low: float, high: float, terms: int) -> tuple[np.ndarray, float]:
    """Float32 coefficients, lowest power first, that minimise max |weight (polynomial - target)|.

    They are rounded one at a time and the rest are refitted, so later ones absorb the rounding.
    """
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(400) + 0.5) / 400)
    basis, wanted = np.vander(x, terms, increasing=True) * weight(x)[:, None], target(x) * weight(x)
    coefficients = np.linalg.lstsq(basis, wanted)[0]
    for first in range(terms):
        error = wanted - basis @ coefficients
        scale, free, ones = np.abs(error).max(), basis[:, first:], np.ones((len(x), 1))
        best = linprog(
            c=np.eye(terms - first + 1)[-1],
            A_ub=np.block([[free, -ones], [-free, -ones]]),
            b_ub=np.concatenate([error, -error]) / scale,
            bounds=(None, None),
        )
        coefficients[first:] += scale * best.x[:-1]
        coefficients[first] = np.float32(coefficients[first])
    return coefficients, float(np.abs(wanted - basis @ coefficients).max())


def show(name: str, fit: tuple[np.ndarray, float]) -> None:
    coefficients, error = fit
    print(f"{name}, error {error:.2g} before float32 arithmetic:")
    print("   ", ", ".join(f"{c:.8e}f" for c in coefficients))


@np.vectorize
def saturation_root(x: float) -> float:
    return (IAPWS97(T=343.15 + 100 * x, x=0).P / 0.101325) ** (1 / 8)


def main() -> None:
    reach = 0.35  # just past ln(2) / 2
    show(
        "exp(r) = 1 + r + r^2 P(r)",
        minimax(lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.exp(r), -reach, reach, 5),
    )
    show(
        "log(1 + f) = f + f^2 P(f)",
        minimax(
            lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f), 0.5**0.5 - 1, 2**0.5 - 1, 8
        ),
    )
    show(
        "saturation pressure in atm = P(x)^8, where x = (T - 343.15 K) / 100 K",
        minimax(saturation_root, lambda x: 8 / saturation_root(x), -0.7, 0.8, 5),
    )


if __name__ == "__main__":
    main()

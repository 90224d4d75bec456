"""The simulations of Fong and Xu (2021) and the examples of Takane (1995), with their true latents."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .support import checks

MOST_ROWS = 10**7


class Dataset(NamedTuple):
    """The observed variables, unscaled, and the latents behind them."""

    data: pd.DataFrame
    latents: pd.DataFrame


def simulation(n: int = 250, *, mixed: bool = False, random_state: Any = None) -> Dataset:
    """Fong and Xu's section 4.1: nine noisy monotone readings of three uniform latents.

    With `mixed`, Y3 and Y8 each read two latents. The paper prints Y7 with a minus sign, which is not
    monotone; here it follows the form of Y4.
    """
    rng = np.random.default_rng(checks.seed(random_state))
    latents = rng.random((checks.whole("n", n, 1, MOST_ROWS), 3))
    first, second, third = latents.T

    def saturating(x: np.ndarray) -> np.ndarray:
        return np.minimum(x, 0.45 + 0.1 * x)

    def waking(x: np.ndarray) -> np.ndarray:
        return np.maximum(0.1 * x, x - 0.45)

    y3, y8 = (0.3 * first + 0.7 * second, 0.7 * first + 0.3 * second) if mixed else (first, second**2)
    means = [first, saturating(first), y3, waking(first), first**2, saturating(second), waking(second), y8, third]
    data = np.column_stack(means) + rng.normal(0, 0.06, (len(latents), 9))
    return Dataset(_numbered(data, "Y"), _numbered(latents, "chi"))


def helix() -> Dataset:
    """Takane's example 1: 41 points on two turns of a helix."""
    angle = np.linspace(0, 4 * np.pi, 41)
    data = pd.DataFrame({"sine": np.sin(angle), "cosine": np.cos(angle), "height": angle})
    return Dataset(data, pd.DataFrame({"angle": angle}))


def guttman() -> Dataset:
    """Takane's example 2: ten subjects, each of whom endorses its own item and the next."""
    place = np.arange(10.0)
    endorsed = np.isin(place - place[:, None], (0, 1))
    return Dataset(_numbered(endorsed.astype(float), "item"), pd.DataFrame({"order": place + 1}))


def cylinders(*, random_state: Any = None) -> Dataset:
    """Takane's example 3: 169 cylinders, whose twelve measurements are mixed by a random linear map."""
    steps = np.arange(-6, 7) / 10
    design = pd.DataFrame({"a": np.tile(steps, 13), "b": np.repeat(steps, 13)})
    base, altitude = np.exp(1.7325 * (design.to_numpy().T + 0.6))
    circumference, slenderness = np.sqrt(4 * np.pi * base), altitude / np.sqrt(2 * np.pi * base)
    diagonal = np.arctan(np.pi / np.sqrt(2) * slenderness)
    measured = np.column_stack(
        [
            *(altitude, base, circumference, altitude * circumference, altitude * base),
            *(altitude * base**2 / (2 * np.pi), slenderness, diagonal, np.pi / 2 - diagonal),
            *(altitude / base, base / altitude, 2 * np.pi * altitude / base**2),
        ]
    )
    scaled = (measured - measured.mean(0)) / measured.std(0, ddof=1)
    mixing = np.random.default_rng(checks.seed(random_state)).standard_normal((12, 12))
    return Dataset(_numbered(scaled @ mixing, "Y"), design)


def _numbered(values: np.ndarray, prefix: str) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{prefix}{j + 1}" for j in range(values.shape[1])])

"""How often a test rejects at the 5% level: the regression's, and a t test of the first principal component of logs."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import fsdam

MARKERS = 6


def readings(
    latent: np.ndarray, rng: np.random.Generator, floor: float, shifts: np.ndarray | float = 0
) -> pd.DataFrame:
    """Assays with noise inside their curves and after them. The higher the `floor`, the more rows lie on it."""
    own = latent[:, None] + rng.normal(0, 0.35, (len(latent), MARKERS))
    logs = 2 * np.tanh(rng.uniform(0.5, 1, MARKERS) * (own - floor - rng.uniform(-0.5, 0.5, MARKERS)))
    return pd.DataFrame(np.exp(logs + shifts + rng.normal(0, 0.2, own.shape))).add_prefix("M")


def first_component(markers: pd.DataFrame) -> np.ndarray:
    return PCA(1).fit_transform(scale(np.log(markers)))[:, 0]


def over_visits(rng: np.random.Generator, effect: float) -> tuple[float, float]:
    """100 subjects at four visits. One arm starts higher, and rises faster by `effect`. The t test is of slopes."""
    subject, visit = np.divmod(np.arange(400), 4)
    arm, day, (level, rate) = subject % 2, visit / 3, rng.standard_normal((2, 100))[:, subject]
    latent = arm + (1 + effect * arm + 0.3 * rate) * day + 0.7 * level + rng.normal(0, 0.35, 400)
    markers = readings(latent, rng, floor=2.5)
    model = fsdam.FSDAM(1, verbose=False).fit(markers)
    result = fsdam.regress(model, markers.assign(id=subject, arm=arm, day=day), "arm * day", subject="id", random="day")
    slopes = first_component(markers).reshape(-1, 4) @ [-3, -1, 1, 3]
    return result.coefficients["p_value"].iloc[-1], ttest_ind(slopes[::2], slopes[1::2]).pvalue


def on_plates(rng: np.random.Generator, effect: float) -> tuple[float, float]:
    """240 subjects on eight plates, of which each holds one arm. The t test ignores the plates."""
    plate = np.arange(240) % 8
    arm, shifts = plate % 2, rng.normal(0, 0.2, (8, 1)) + rng.normal(0, 0.2, (8, MARKERS))
    markers = readings(effect * arm + rng.standard_normal(240), rng, floor=0, shifts=shifts[plate])
    table = markers.assign(plate=plate.astype(str), arm=arm)
    result = fsdam.regress(fsdam.FSDAM(1, adjust="plate", preserve="arm", verbose=False).fit(table), table, "arm")
    scores = first_component(markers)
    return result.coefficients["p_value"].iloc[-1], ttest_ind(scores[::2], scores[1::2]).pvalue


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="with no effect; a quarter as many have one")
    n_sets = parser.parse_args().sets
    warnings.simplefilter("ignore", fsdam.DataWarning)
    for study, effect in ((over_visits, 0), (over_visits, 0.4), (on_plates, 0), (on_plates, 0.6)):
        found = np.array([study(np.random.default_rng(seed), effect) for seed in range(n_sets // (4 if effect else 1))])
        ours, theirs = (found < 0.05).mean(0)
        print(f"{study.__name__}, effect {effect}, {len(found)} studies: regression {ours:.1%}, t test {theirs:.1%}")

"""What the joint model's curves and links gain on simulated assays, and how often its scores' intervals cover."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import fsdam

ROWS, MARKERS, LATENTS = 500, 12, 3
# The standard deviations of the noise inside the curve and after it, and the latents' skew.
DESIGNS = {
    "noise after the curve": (0, 0.3, 0),
    "noise inside it": (0.5, 0.05, 0),
    "both": (0.35, 0.2, 0),
    "both, skewed latents": (0.35, 0.2, 0.5),
}
MODELS = {"linear": 0, "curves": (1, 0), "links": (0, 1), "both": 1}


def table(rng: np.random.Generator, inside: float, after: float, skew: float) -> tuple[np.ndarray, np.ndarray]:
    """Raw readings of saturating assays, and their standardised latents."""
    latents = rng.standard_normal((ROWS, LATENTS))
    latents = np.exp(skew * latents) if skew else latents
    latents = (latents - latents.mean(0)) / latents.std(0)
    own = latents[:, np.arange(MARKERS) % LATENTS] + inside * rng.standard_normal((ROWS, MARKERS))
    logs = 2 * np.tanh(rng.uniform(0.4, 1.2, MARKERS) * own + rng.uniform(-1, 1, MARKERS))
    return np.exp(logs + after * rng.standard_normal(logs.shape)), latents


def figures(x: np.ndarray, latents: np.ndarray) -> dict[str, float]:
    found = {}
    for name, flexibility in MODELS.items():
        model = fsdam.MonotoneFactors(LATENTS, flexibility=flexibility, verbose=False).fit(x)
        scores = model.transform(x)
        agreement = spearmanr(latents, scores)[0][:LATENTS, LATENTS:]
        found[f"lost, {name}"] = 1 - np.square(agreement.max(1)).mean()
    order = agreement.argmax(1)  # of the last model, which is the default
    covered = np.abs(scores[:, order] - latents) < 1.96 * model.standard_errors(x)[:, order]
    return found | {"covered": covered.mean(), "in the top tenth": covered[latents > np.quantile(latents, 0.9)].mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=20)
    seeds = range(parser.parse_args().sets)
    warnings.simplefilter("ignore", fsdam.DataWarning)
    means = {
        name: pd.DataFrame(figures(*table(np.random.default_rng(seed), *design)) for seed in seeds).mean()
        for name, design in DESIGNS.items()
    }
    print(pd.DataFrame(means).T.round(3).to_string())

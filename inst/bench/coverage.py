"""How often the bootstrap's intervals cover the values of a very large sample, and how wide they are.

A width is given over the true one: the range that holds the same share of the estimates' errors between data sets.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

import fsdam

LARGE = 200_000
ESTIMATES = 400  # data sets that settle the true widths


def figures(model: fsdam.FSDAM, order: np.ndarray) -> dict[str, np.ndarray]:
    """The quantities that have intervals, with the components in this order."""
    gains, every = model.explained_variance_ratio_, range(model.n_features_in_)
    curves = [fsdam.figures.curves(model, component=k + 1, variables=every).curves for k in order]
    return {
        "explained": gains[order],
        "cumulative": gains.cumsum(),
        "correlations": model.correlations_[:, order].ravel(),
        "curves": np.ravel(curves),
    }


def limits(model: fsdam.FSDAM, data: pd.DataFrame, level: float, seed: int) -> dict[str, np.ndarray]:
    """Their lower and upper limits, (2, quantities)."""
    result = fsdam.bootstrap(model, data, level=level, random_state=seed, n_jobs=1)
    shares = {
        name: result.components[[f"{name}_lower", f"{name}_upper"]].to_numpy().T for name in ("explained", "cumulative")
    }
    pairs = result.correlations[["lower", "upper"]].to_numpy().T
    return {**shares, "correlations": pairs, "curves": result.bands.reshape(2, -1)}


def measure(n: int, mixed: bool, n_sets: int, level: float) -> dict[tuple[str, str], float]:
    truth = fsdam.FSDAM(3, verbose=False).fit(fsdam.datasets.simulation(LARGE, mixed=mixed, random_state=10**6).data)
    errors, hits, widths = [], [], []
    for seed in range(max(n_sets, ESTIMATES)):
        data = fsdam.datasets.simulation(n, mixed=mixed, random_state=seed).data
        model = fsdam.FSDAM(3, verbose=False).fit(data)
        # Which of the large sample's components each of these stands for.
        agreement = spearmanr(model.transform(data), truth.transform(data))[0][:3, 3:]
        true = figures(truth, linear_sum_assignment(np.abs(agreement), maximize=True)[1])
        errors.append({name: estimate - true[name] for name, estimate in figures(model, np.arange(3)).items()})
        if seed < n_sets:
            found = limits(model, data, level, seed)
            hits.append({name: (low <= true[name]) & (true[name] <= high) for name, (low, high) in found.items()})
            widths.append({name: high - low for name, (low, high) in found.items()})
    table = {}
    for name in errors[0]:
        low, high = np.quantile([each[name] for each in errors], [(1 - level) / 2, (1 + level) / 2], axis=0)
        ratios = np.mean([each[name] for each in widths], 0) / (high - low)
        table[name, "covered"] = float(np.mean([each[name] for each in hits]))
        table[name, "median width"], table[name, "widest"] = float(np.median(ratios)), float(ratios.max())
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100, help="bootstrapped data sets for each design")
    parser.add_argument("--rows", type=int, nargs="+", default=[80, 250])
    parser.add_argument("--level", type=float, default=0.95)
    args = parser.parse_args()
    designs = {f"{'mixed' if mixed else 'plain'}, n = {n}": (n, mixed) for n in args.rows for mixed in (False, True)}
    found = {name: measure(*design, args.sets, args.level) for name, design in designs.items()}
    print(pd.DataFrame(found).round(2).to_string())

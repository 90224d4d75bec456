"""How often the bootstrap's nominal 95% intervals cover the values of a very large sample."""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

import fsdam

LARGE = 200_000


def coverage(n: int, mixed: bool, n_sets: int) -> dict[str, float]:
    large = fsdam.datasets.simulation(LARGE, mixed=mixed, random_state=10**6).data
    truth = fsdam.FSDAM(3, random_state=0).fit(large)
    true_curves = np.stack([fsdam.figures.curves(truth, component=k).curves for k in (1, 2, 3)])
    hits: dict[str, list[np.ndarray]] = {name: [] for name in ("explained", "cumulative", "correlations", "curves")}
    for seed in range(n_sets):
        data = fsdam.datasets.simulation(n, mixed=mixed, random_state=seed).data
        model = fsdam.FSDAM(3, random_state=seed, verbose=False).fit(data)
        result = fsdam.bootstrap(model, data, random_state=seed)
        # Which of the large sample's components each of these stands for.
        agreement = spearmanr(model.transform(data), truth.transform(data))[0][:3, 3:]
        order = linear_sum_assignment(np.abs(agreement), maximize=True)[1]
        gains, pairs = truth.explained_variance_ratio_, result.correlations
        for name, value in (("explained", gains[order]), ("cumulative", gains.cumsum())):
            lower, upper = result.components[[f"{name}_lower", f"{name}_upper"]].to_numpy().T
            hits[name].append((lower <= value) & (value <= upper))
        value = truth.correlations_[:, order].ravel()
        hits["correlations"].append(((pairs.lower <= value) & (value <= pairs.upper)).to_numpy())
        hits["curves"].append((result.bands[0] <= true_curves[order]) & (true_curves[order] <= result.bands[1]))
    shares = {name: float(np.mean(found)) for name, found in hits.items()}
    return {**shares, "worst correlation": float(np.mean(hits["correlations"], 0).min())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100, help="simulated data sets for each design")
    n_sets = parser.parse_args().sets
    designs = {f"{'mixed' if mixed else 'plain'}, n = {n}": (n, mixed) for n in (100, 250) for mixed in (False, True)}
    print(pd.DataFrame({name: coverage(*design, n_sets) for name, design in designs.items()}).T.round(3).to_string())

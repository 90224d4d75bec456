"""fsdam with its defaults on real panels, beside what an analyst would otherwise do.

The folder holds NAME.csv files and an index.json that gives each NAME its `first_marker` (the markers run from there
to the end), its `kind` ("assay" for values in their raw units), and any `lower` and `upper` detection limits.

PCA and factor analysis get the logs of an assay, with non-detects at limit / sqrt(2). The Gaussian copula gets normal
scores. Errors are mean squares over that of always saying the median, on two scales: ranks, which is the copula's own,
and standardised logs, which is that of the other two.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.decomposition import PCA, FactorAnalysis

import fsdam

COMPONENTS = 3
HIDDEN = 0.1  # of the cells
UNSEEN = 0.25  # of the rows
EM_ROUNDS = 5
SCALES = ("ranks", "logs")
# On hidden cells each rival gets whichever of these does best there, which favours it.
RANKS = (2, 4, 7, 12, 24)
SHRINKAGES = (0.003, 0.03, 0.1, 0.3)

LINEAR = {"PCA": PCA, "Factor analysis": partial(FactorAnalysis, svd_method="lapack")}
OURS = {"FSDAM": fsdam.FSDAM, "MonotoneFactors": fsdam.MonotoneFactors}
Map = Callable[[np.ndarray], np.ndarray]


def levels(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each value's mid-rank in the same column of `among`, as a share."""
    columns = [np.sort(column[~np.isnan(column)]) for column in among.T]
    ranks = [
        (column.searchsorted(each, "left") + column.searchsorted(each, "right") + 1) / (2 * len(column) + 2)
        for column, each in zip(columns, values.T, strict=True)
    ]
    return np.where(np.isnan(values), np.nan, np.column_stack(ranks))


class Panel:
    def __init__(self, file: Path, about: dict[str, Any]) -> None:
        markers = pd.read_csv(file).loc[:, about["first_marker"] :].astype(float)
        self.frame = partial(pd.DataFrame, columns=markers.columns)
        self.x, self.raw = markers.to_numpy(), about["kind"] == "assay"
        self.limits = {side: about.get(side) for side in ("lower", "upper")}
        self.lower = pd.Series(self.limits["lower"], markers.columns, float).fillna(-np.inf).to_numpy()

    def error(self, predicted: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """On each of the SCALES. A prediction beyond a marker's range counts as at its end."""
        truth = np.maximum(self.x, self.lower)
        guesses = predicted.clip(np.nanmin(truth, 0), np.nanmax(truth, 0)), np.nanmedian(truth, 0) + 0 * truth
        scales = partial(levels, among=truth), self.logs(truth)[0]
        own, plain = np.array([[np.square(h(each) - h(truth))[cells].mean() for h in scales] for each in guesses])
        return own / plain

    def logs(self, known: np.ndarray) -> tuple[Map, Map]:
        """To standardised logs and back. A zero with no stated limit becomes half the least positive value."""
        least = np.nanmin(np.where(known > 0, known, np.nan), 0) / 2

        def logged(x: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(np.where(x <= self.lower, self.lower / np.sqrt(2), x), least)) if self.raw else x

        centre, spread = np.nanmean(logged(known), 0), np.nanstd(logged(known), 0)
        unlogged = np.exp if self.raw else np.asarray
        return lambda x: (logged(x) - centre) / spread, lambda z: unlogged(centre + spread * z)


def normal_scores(known: np.ndarray) -> tuple[Map, Map]:
    def back(z: np.ndarray) -> np.ndarray:
        return np.column_stack([np.nanquantile(column, ndtr(each)) for column, each in zip(known.T, z.T, strict=True)])

    return lambda x: ndtri(levels(x, known)), back


def gaussian_fill(z: np.ndarray, smoothed: Map) -> np.ndarray:
    """Each gap's conditional mean, by EM for a Gaussian whose covariance is `smoothed` in each round."""
    gaps, mean = np.isnan(z), np.nanmean(z, 0)
    filled, doubt = np.where(gaps, mean, z), np.diag(gaps.sum(0) * np.nanvar(z, 0))
    for _ in range(EM_ROUNDS):
        mean = filled.mean(0)
        precision = np.linalg.inv(smoothed(np.cov(filled.T, ddof=0) + doubt / len(z)))
        doubt = np.zeros_like(doubt)
        for row, gap in zip(filled, map(np.flatnonzero, gaps), strict=True):
            covariance = np.linalg.inv(precision[gap[:, None], gap])
            row[gap] -= covariance @ (precision[gap] @ (row - mean))
            doubt[gap[:, None], gap] += covariance
    return filled


def low_rank(model: Any, covariance: np.ndarray) -> np.ndarray:
    rows = np.linalg.cholesky(covariance).T * np.sqrt(len(covariance))  # with their negatives, of that covariance
    return model.fit(np.vstack([rows, -rows])).get_covariance()


def shrunk(share: float, covariance: np.ndarray) -> np.ndarray:
    return (1 - share) * covariance + share * np.diag(covariance.diagonal())


def hidden_cells(panel: Panel, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Predicting each hidden cell from the rest of the table."""
    hidden = (rng.random(panel.x.shape) < HIDDEN) & ~np.isnan(panel.x)
    holed = np.where(hidden, np.nan, panel.x)

    def best(scale: tuple[Map, Map], settings: list[Map]) -> np.ndarray:
        forth, back = scale
        return np.min([panel.error(back(gaussian_fill(forth(holed), each)), hidden) for each in settings], 0)

    errors, frame, ranks = {}, panel.frame(holed), [rank for rank in RANKS if rank < holed.shape[1]]
    for name, kind in OURS.items():
        errors[name] = panel.error(kind(COMPONENTS, **panel.limits).fit(frame).impute(frame).to_numpy(), hidden)
    for name, kind in LINEAR.items():
        errors[name] = best(panel.logs(holed), [partial(low_rank, kind(rank)) for rank in ranks])
    return errors | {"Copula": best(normal_scores(holed), [partial(shrunk, share) for share in SHRINKAGES])}


def unseen_rows(panel: Panel, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Rebuilding rows that were not fitted from their few scores. The copula's are its principal components."""
    unseen = rng.random(len(panel.x)) < UNSEEN
    known, cells, errors = panel.x[~unseen], unseen[:, None] & ~np.isnan(panel.x), {}
    for name, kind in OURS.items():
        model = kind(COMPONENTS, **panel.limits).fit(panel.frame(known))
        errors[name] = panel.error(model.inverse_transform(model.transform(panel.frame(panel.x))), cells)
    rivals = {name: (kind, panel.logs(known)) for name, kind in LINEAR.items()}
    for name, (kind, (forth, back)) in (rivals | {"Copula": (PCA, normal_scores(known))}).items():
        z = gaussian_fill(forth(panel.x), partial(shrunk, 0.1))
        model = kind(COMPONENTS).fit(z[~unseen])
        errors[name] = panel.error(back(model.transform(z) @ model.components_ + model.mean_), cells)
    return errors


def main(folder: Path, repeats: int) -> None:
    index = json.loads((folder / "index.json").read_text())
    panels = {name: Panel(folder / f"{name}.csv", about) for name, about in index.items()}
    for task in (hidden_cells, unseen_rows):
        rows = {}
        for name, panel in panels.items():
            errors = [pd.DataFrame(task(panel, np.random.default_rng(seed)), SCALES) for seed in range(repeats)]
            rows[f"{name}, {len(panel.x):,} x {panel.x.shape[1]}"] = (sum(errors) / repeats).stack()
        table = pd.DataFrame(rows).T
        table.loc["Geometric mean"] = np.exp(np.log(table).mean())
        print(f"{task.__doc__}\n{table.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="random choices of the hidden cells and unseen rows")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fsdam.DataWarning)
    main(arguments.folder, arguments.repeats)

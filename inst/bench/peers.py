"""Other ways to do the job, each with its time and its error, in standardised logs.

fsdam's own estimators get the raw values. The others get logs, and the published recipe standardised logs.
"""

import subprocess
from pathlib import Path
from typing import Any

import baseline
import numpy as np
import pandas as pd
from cases import COMPONENTS, LIMIT, measure
from sklearn.decomposition import PCA, FactorAnalysis, KernelPCA
from sklearn.impute import IterativeImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fsdam

# Beyond these they take too long.
MOST_ROWS = {"FactorAnalysis": 10**5, "psych": 10**5, "IterativeImputer": 20_000, "kernel PCA": 5000, "princurve": 2000}
MOST_COLUMNS = 100  # of psych::fa and IterativeImputer, likewise
QUIET = {"random_state": 1, "verbose": False}


class LinearFactors(FactorAnalysis):
    def inverse_transform(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.components_ + self.mean_


def on_logs(model: Any) -> Any:
    return make_pipeline(FunctionTransformer(np.log, np.exp, check_inverse=False), StandardScaler(), model)


def squared_errors(found: np.ndarray, truth: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """A value below the limit counts as the limit, as it does in `truth`."""
    return np.square(np.log(np.maximum(found, LIMIT) / truth) / spread)


def reductions(train: np.ndarray, unseen: np.ndarray, folder: Path, slow: bool, nlpca_rscript: str) -> pd.DataFrame:
    (n, p), spread, rows = train.shape, np.log(train).std(0), {}
    models = {
        "FSDAM": fsdam.FSDAM(COMPONENTS, **QUIET),
        "MonotoneFactors": fsdam.MonotoneFactors(COMPONENTS, **QUIET),
        "PCA": on_logs(PCA(COMPONENTS)),
        "FactorAnalysis": on_logs(LinearFactors(COMPONENTS, rotation="varimax")),
    }
    packages = {"psych": "Rscript"} if p <= MOST_COLUMNS else {}
    if slow:
        models |= {
            "NonlinearPCA": fsdam.NonlinearPCA(COMPONENTS, transformation="auto", **QUIET),
            "kernel PCA": on_logs(KernelPCA(COMPONENTS, kernel="rbf", fit_inverse_transform=True, alpha=0.01)),
            "FSDAM, one component": fsdam.FSDAM(1, **QUIET),
        }
        packages["princurve"] = "Rscript"
        if n <= 1000:
            models["PublishedFSDAM"] = on_logs(fsdam.PublishedFSDAM(COMPONENTS, **QUIET))
        if n * p <= 2000:  # nlpca takes a minute even there
            packages["pcaMethods"] = nlpca_rscript

    for name, model in models.items():
        part = train[: MOST_ROWS.get(name)]
        seconds = measure(lambda model=model, part=part: model.fit(part)).seconds
        rebuilt = model.inverse_transform(model.transform(unseen))
        rows[name] = len(part), seconds, squared_errors(rebuilt, unseen, spread).mean()
    for package, rscript in packages.items():
        count = min(n, MOST_ROWS.get(package, n))
        command = [rscript, Path(__file__).with_name("peers.R"), folder, n, p, package, count, LIMIT]
        rows[package] = count, *map(float, subprocess.check_output(list(map(str, command)), text=True).split()[-2:])
    rows["baseline"] = n, baseline.seconds(StandardScaler().fit_transform(np.log(train)), COMPONENTS), np.nan
    table = pd.DataFrame(rows, ["rows", "seconds", "unseen error"]).T
    return table.assign(**{"times the baseline": table.seconds["baseline"] / table.seconds.where(table.rows == n)})


def imputations(train: np.ndarray, gappy: np.ndarray) -> pd.DataFrame:
    """Fitting and filling the same rows."""
    train, gappy, rows = train[: MOST_ROWS["IterativeImputer"]], gappy[: MOST_ROWS["IterativeImputer"]], {}
    methods = {"FSDAM": lambda: fsdam.FSDAM(COMPONENTS, **QUIET).fit(gappy).impute(gappy)}
    if train.shape[1] <= MOST_COLUMNS:
        methods["IterativeImputer"] = lambda: np.exp(IterativeImputer().fit_transform(np.log(gappy)))
    for name, method in methods.items():
        filled: list[np.ndarray] = []
        seconds = measure(lambda method=method, filled=filled: filled.append(method())).seconds
        rows[name] = len(train), seconds, squared_errors(filled[0], train, np.log(train).std(0))[np.isnan(gappy)].mean()
    return pd.DataFrame(rows, ["rows", "seconds", "error in the gaps"]).T

"""Other ways to do the job, each with its time and its error on unseen rows."""

import subprocess
import time
from pathlib import Path
from typing import Any

import baseline
import numpy as np
import pandas as pd
from cases import COMPONENTS, measure
from sklearn.decomposition import PCA, KernelPCA

import fsdam

MOST_ROWS = {"kernel PCA": 5000, "princurve": 2000}  # beyond these they take too long


def compare(train: np.ndarray, unseen: np.ndarray, folder: Path, pcamethods_rscript: str) -> pd.DataFrame:
    (n, p), quiet, rows = train.shape, {"random_state": 1, "verbose": False}, {}

    def error(model: Any) -> float:
        return float(np.square(model.inverse_transform(model.transform(unseen)) - unseen).mean())

    models = {
        "FSDAM": fsdam.FSDAM(COMPONENTS, **quiet),
        "NonlinearPCA": fsdam.NonlinearPCA(COMPONENTS, **quiet),
        "PCA": PCA(COMPONENTS),
        "kernel PCA": KernelPCA(COMPONENTS, kernel="rbf", fit_inverse_transform=True, alpha=0.01),
        "FSDAM, one component": fsdam.FSDAM(1, **quiet),
    }
    for name, model in models.items():
        part = train[: MOST_ROWS.get(name)]
        rows[name] = len(part), measure(lambda model=model, part=part: model.fit(part)).seconds, error(model)

    for name, package, rscript in (("princurve", "princurve", "Rscript"), ("nlpca", "pcaMethods", pcamethods_rscript)):
        if package == "princurve" or n * p <= 2000:  # nlpca takes a minute even there
            count = min(n, MOST_ROWS.get(package, n))
            command = [rscript, Path(__file__).with_name("peers.R"), folder, n, p, package, count]
            rows[name] = count, *map(float, subprocess.check_output(list(map(str, command)), text=True).split()[-2:])

    same_numbers = np.nan
    if n <= 1000:
        start, published = time.perf_counter(), fsdam.PublishedFSDAM(COMPONENTS, **quiet).fit(train)
        rows["PublishedFSDAM"] = n, time.perf_counter() - start, (same_numbers := error(published))
    rows["baseline"] = n, baseline.seconds(train, COMPONENTS), same_numbers
    table = pd.DataFrame(rows, ["rows", "seconds", "unseen error"]).T
    return table.assign(**{"times the baseline": table.seconds["baseline"] / table.seconds.where(table.rows == n)})

"""Growth with size, the widest tables, the published recipe, and start-up from R."""

import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import baseline
import numpy as np
import pandas as pd
from cases import COMPONENTS, LIMIT, assays, log_normal, measure
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import fsdam

# Rows, columns, the share of gaps, and the number of components.
WIDEST = {
    "700 x 20,000, 5% missing": (700, 20_000, 0.05, COMPONENTS),
    "700 x 78,000, 5% missing": (700, 78_000, 0.05, COMPONENTS),
    "23 x 240,000": (23, 240_000, 0, COMPONENTS),
    "500 x 1,000, all components": (500, 1000, 0, None),
}


def _fit_seconds(n: int, p: int) -> float:
    values, model = assays(n, p)[0], fsdam.FSDAM(COMPONENTS, device="cpu", random_state=1, verbose=False)
    return measure(lambda: model.fit(values)).seconds


def _published_and_baseline(n: int, p: int, epochs: int) -> tuple[float, float]:
    values = scale(np.log(assays(n, p)[0]))
    model = fsdam.PublishedFSDAM(COMPONENTS, epochs=epochs, device="cpu", verbose=False)
    ours = measure(lambda: model.fit(values)).seconds * baseline.EPOCHS / epochs
    return ours, baseline.seconds(values, COMPONENTS, epochs=epochs)


def _draws_seconds(n: int) -> float:
    values = assays(n, 20)[0]
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    model = fsdam.FSDAM(COMPONENTS, lower=LIMIT, device="cpu", verbose=False).fit(values)
    return measure(lambda: model.impute(values, n_draws=20, random_state=1)).seconds


def ratios() -> pd.DataFrame:
    def process(*command: str) -> float:
        return min(measure(lambda: subprocess.run(command, check=True)).seconds for _ in range(3))

    cold_fit = "library(fsdamr); set.seed(1); fit <- fsdam(matrix(rexp(1200), 150) + rnorm(150))"
    pairs = {
        "rows, 10,000 to 100,000": (_fit_seconds(10**4, 20), _fit_seconds(10**5, 20)),
        "rows, 100,000 to 1,000,000": (_fit_seconds(10**5, 20), _fit_seconds(10**6, 20)),
        "columns, 100 to 1,000": (_fit_seconds(500, 100), _fit_seconds(500, 1000)),
        "columns, 1,000 to 10,000": (_fit_seconds(500, 1000), _fit_seconds(500, 10_000)),
        "20 draws, 1,000 rows to 10,000": (_draws_seconds(10**3), _draws_seconds(10**4)),
        "20 draws, 10,000 rows to 100,000": (_draws_seconds(10**4), _draws_seconds(10**5)),
        "published recipe to baseline, 200 x 10": _published_and_baseline(200, 10, 2000),
        "published recipe to baseline, 500 x 1,000": _published_and_baseline(500, 1000, 400),
        "import torch to a cold Rscript": (
            process(sys.executable, "-c", "import torch"),
            process("Rscript", "-e", cold_fit),
        ),
    }
    table = pd.DataFrame(pairs, ["from, s", "to, s"]).T
    return table.assign(ratio=table["to, s"] / table["from, s"])


def widest(folder: Path) -> pd.DataFrame:
    """Default fits to tables as wide as omics makes them, beside standardising and PCA of the complete table."""
    rows = {}
    for (name, (n, p, share, m)), kind in product(WIDEST.items(), ("log-normal", "assays")):
        values = assays(n, p, unseen=0)[0] if kind == "assays" else log_normal(n, p)
        floor = measure(lambda values=values, m=m: PCA(m).fit_transform(scale(values))).seconds
        values[np.random.default_rng(0).random(values.shape) < share] = np.nan
        model = fsdam.FSDAM(m, device="cpu", verbose=False)
        seconds, megabytes = measure(partial(model.fit, values))
        model.save(folder / "model")
        table = values.nbytes
        rows[name, kind] = (
            seconds,
            seconds / floor,
            megabytes * 2**20 / table,
            (folder / "model").stat().st_size / table,
        )
    return pd.DataFrame(rows, ["seconds", "times PCA", "peak memory / table", "file / table"]).T

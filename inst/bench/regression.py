"""The regression's time and memory as the subjects grow, beside a factor fit with its scores and lme4 on those."""

import subprocess
from functools import partial
from pathlib import Path

import pandas as pd
from cases import COMPONENTS, measure, visits

import fsdam

VISITS = (1000, 10_000, 100_000)
MARKERS = 20


def timings(folder: Path) -> pd.DataFrame:
    """Arm by day, with a random intercept and slope for each subject."""
    rows = {}
    for n in VISITS:
        table, model = visits(n, MARKERS), fsdam.MonotoneFactors(COMPONENTS, device="cpu", verbose=False)
        markers = table.filter(like="V")
        fit = measure(partial(model.fit_transform, markers))
        regression = measure(partial(fsdam.regress, model, table, "arm * day", subject="id", random="day"))
        table.to_csv(folder / "visits.csv", index=False)
        in_r = subprocess.check_output(["Rscript", Path(__file__).with_suffix(".R"), folder / "visits.csv"], text=True)
        rows[f"{n:,} visits"] = fit.seconds, *regression, regression.seconds / fit.seconds, *map(float, in_r.split())
    columns = [
        "factor fit, s",
        "regression, s",
        "regression, MB",
        "ratio",
        "regression in R, s",
        "lme4 on the scores, s",
    ]
    return pd.DataFrame(rows, columns).T

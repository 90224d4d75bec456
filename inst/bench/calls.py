"""Time every public call in Python, on one size. calls.R does the same in R, where a fit holds its rows' scores."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cases import COMPONENTS, LIMIT, PLATES, SIZES, SOME_CELLS, measure

import fsdam
from fsdam import plots


def rendered(plot: Callable[..., Any], *arguments: Any) -> Callable[[], None]:
    def render() -> None:
        plot(*arguments).figure.canvas.draw()
        plt.close("all")

    return render


def main(folder: Path, name: str, slow: bool) -> None:
    size, quiet = SIZES[name], {"random_state": 1, "verbose": False}
    x, gappy, plated = (np.fromfile(folder / part).reshape(size.p, size.n).T for part in ("train", "gappy", "plated"))
    weights, file, some = 1.0 + np.arange(size.n) % 5, folder / "model", SOME_CELLS // size.p
    study = pd.DataFrame(plated, copy=False).add_prefix("V").assign(plate=np.arange(size.n) % PLATES)
    new_plate = study[study.plate == 0].head(some).assign(plate=PLATES)
    arms = study.head(some).assign(arm=lambda rows: rows.index // PLATES % 2)
    model, limited = fsdam.FSDAM(COMPONENTS, **quiet), fsdam.FSDAM(COMPONENTS, lower=LIMIT, **quiet)
    adjusted = fsdam.FSDAM(COMPONENTS, lower=LIMIT, adjust="plate", **quiet)
    joint = fsdam.MonotoneFactors(COMPONENTS, lower=LIMIT, **quiet)
    # First-use costs belong to start-up.
    model.fit(first := x[:100, :5]).summary()
    fsdam.cross_validate(model, first)
    fsdam.bootstrap(model, first, 2)
    costs = {"fit": measure(lambda: model.fit_transform(x))}
    calls = {
        "fit, limits": lambda: limited.fit_transform(x),
        "fit, 20% missing": lambda: fsdam.FSDAM(COMPONENTS, **quiet).fit_transform(gappy),
        "fit, adjusted": lambda: adjusted.fit_transform(study),
        "fit, joint": lambda: joint.fit_transform(x),
        "transform": lambda: model.transform(x),
        "transform, one row": lambda: model.transform(x[:1]),
        "reconstruct": lambda: model.inverse_transform(model.transform(x)),
        "impute": lambda: model.impute(gappy),
        "batch: normal scores": lambda: model.normal_scores(x[:some]),
        "batch: joint scores": lambda: joint.transform(x[:some]),
        "batch: joint standard errors": lambda: joint.standard_errors(x[:some]),
        "batch: standard errors": lambda: limited.standard_errors(gappy[:some]),
        "batch: 5 draws": lambda: limited.impute(gappy[:some], n_draws=5, random_state=1),
        "batch: diagnose": lambda: limited.diagnose(x[:some]),
        "batch: suspect cells": lambda: limited.diagnose(x[:some], cells=True),
        "batch: calibrate": lambda: adjusted.calibrate(new_plate),
        "summary": model.summary,
        "plot, mse": rendered(plots.mse, model),
        "plot, curves": rendered(plots.curves, model, x),
        "plot, heat map": rendered(plots.correlations, model),
        "plot, biplot": rendered(plots.biplot, model, x),
        "plot, covariates": rendered(plots.covariates, adjusted, study),
        "cross-validation": lambda: fsdam.cross_validate(model, x, random_state=1),
        "bootstrap": lambda: fsdam.bootstrap(model, x, size.n_boot, random_state=1),
        "save": lambda: model.save(file),
        "load": lambda: fsdam.load(file),
    }
    if slow:
        calls |= {
            "fit, weighted": lambda: fsdam.FSDAM(COMPONENTS, **quiet).fit_transform(x, sample_weight=weights),
            "fit, published": lambda: fsdam.PublishedFSDAM(COMPONENTS, epochs=size.epochs, **quiet).fit_transform(x),
            "fit, NonlinearPCA": lambda: fsdam.NonlinearPCA(COMPONENTS, transformation="auto", **quiet).fit_transform(
                x
            ),
            "batch: regression": lambda: fsdam.regress(adjusted, arms, "arm"),
            "check_monotone": lambda: fsdam.check_monotone(x),
            "stability": lambda: fsdam.stability(model, x, min(size.n_boot, 20), random_state=1),
        }
    costs |= {call: measure(work) for call, work in calls.items()}
    pd.DataFrame(costs.values(), list(costs)).to_csv(sys.stdout)


if __name__ == "__main__":
    plt.switch_backend("agg")
    main(Path(sys.argv[1]), sys.argv[2], bool(int(sys.argv[3])))

"""Time every public call in Python, on one size. calls.R does the same in R."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cases import COMPONENTS, SIZES, measure

import fsdam
from fsdam import plots


def rendered(plot: Callable[..., Any], *arguments: Any) -> Callable[[], None]:
    def render() -> None:
        plot(*arguments).figure.canvas.draw()
        plt.close("all")

    return render


def main(folder: Path, name: str) -> None:
    size, quiet = SIZES[name], {"random_state": 1, "verbose": False}
    x, gappy = (np.fromfile(folder / part).reshape(size.p, size.n).T for part in ("train", "gappy"))
    weights, file, exact = 1.0 + np.arange(size.n) % 5, folder / "model", fsdam.FSDAM(COMPONENTS, **quiet)
    exact.fit(x[:100, :5])  # first-use costs belong to start-up
    costs = {"fit": measure(lambda: exact.fit(x))}
    model = fsdam.FSDAM(COMPONENTS, **quiet).fit(x)
    scores = model.transform(x)
    calls = {
        "fit, 20% missing": lambda: exact.fit(gappy),
        "fit, weighted": lambda: exact.fit(x, sample_weight=weights),
        "fit, published": lambda: fsdam.PublishedFSDAM(COMPONENTS, epochs=size.epochs, **quiet).fit(x),
        "fit, NonlinearPCA": lambda: fsdam.NonlinearPCA(COMPONENTS, **quiet).fit(x),
        "transform": lambda: model.transform(x),
        "transform, one row": lambda: model.transform(x[:1]),
        "normal scores": lambda: model.normal_scores(x),
        "inverse": lambda: model.inverse_transform(scores),
        "impute": lambda: model.impute(gappy),
        "summary": model.summary,
        "check_monotone": lambda: fsdam.check_monotone(x),
        "plot, mse": rendered(plots.mse, model),
        "plot, curves": rendered(plots.curves, model, x),
        "plot, heat map": rendered(plots.correlations, model),
        "plot, biplot": rendered(plots.biplot, model, x),
        "cross-validation": lambda: fsdam.cross_validate(model, x, random_state=1),
        "bootstrap": lambda: fsdam.bootstrap(model, x, size.n_boot, random_state=1),
        "stability": lambda: fsdam.stability(model, x, min(size.n_boot, 20), random_state=1),
        "save": lambda: model.save(file),
        "load": lambda: fsdam.load(file),
    }
    costs |= {call: measure(work) for call, work in calls.items()}
    pd.DataFrame(costs.values(), list(costs)).to_csv(sys.stdout)


if __name__ == "__main__":
    plt.switch_backend("agg")
    main(Path(sys.argv[1]), sys.argv[2])

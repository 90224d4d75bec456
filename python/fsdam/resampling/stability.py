"""How far the components depend on where the search starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from fsdam.engine.numerics.starts import Starts
from fsdam.support import checks

from . import batches, matching, reference
from .batches import Arrays
from .refit import Refit, converged


@dataclass(frozen=True, repr=False)
class Stability:
    """Fits from random starts, against the main fit.

    Attributes
    ----------
    agreement : (starts, m) |Spearman| of each main component with its match.
    mse : (starts, m) errors with 1 ... m components.
    components : the median and least agreement, and the share of starts in which the match had `swapped` place.
    """

    agreement: np.ndarray
    mse: np.ndarray
    components: pd.DataFrame


def stability(
    model: Any,
    X: Any,
    n_starts: int = 20,
    *,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Stability:
    """Refit `model` from random starts, to the data X that it was fitted to."""
    count, seed = checks.whole("n_starts", n_starts, 1, batches.MOST_REPLICATES), checks.seed(random_state)
    main, scores, _, refit = reference.main_fit(model, X, sample_weight)
    found = batches.run(_Restarts(refit, seed, scores), refit.options, refit.shape, count, n_jobs, "start")
    agreement, mse = found["agreement"], found["mse"][:, 1:]
    table = {
        "median": np.median(agreement, 0),
        "least": agreement.min(0),
        "swapped": matching.swapped(found["order"]),
        "mse": main.report.mse[1:],
        "mse_least": mse.min(0),
        "mse_most": mse.max(0),
    }
    return Stability(agreement, mse, pd.DataFrame(table, pd.Index(main.component_names, name="component")))


@dataclass(frozen=True)
class _Restarts:
    refit: Refit
    seed: int
    main_scores: np.ndarray

    def __call__(self, starts: range, device: torch.device) -> Arrays:
        refit = self.refit
        rows = np.tile(np.arange(len(refit.weights)), (len(starts), 1))
        fit = refit.fit(
            refit.drawn(rows), refit.weights[rows], Starts(self.seed, tuple(start + 1 for start in starts)), device
        )
        order, agreement = matching.match(self.main_scores, matching.score(fit, refit.cells), refit.weights)
        return {"converged": converged(fit), "mse": refit.mse(fit), "order": order, "agreement": abs(agreement)}

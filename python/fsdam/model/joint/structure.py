"""A joint model's loadings, and the ways in which they can be ill determined."""

from typing import NamedTuple

import numpy as np
import torch

from fsdam.engine.factors.estimation.method import identified
from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.machine.runtime import computing
from fsdam.engine.numerics.sample import Sample
from fsdam.model.fitted import Model
from fsdam.support.messages import DataWarning, listing, warn, word

SUSPECTS = 100  # the markers of least noise, among which copies are sought
ALIKE = 0.9995


class Structure(NamedTuple):
    loadings: np.ndarray  # (p, m); 0 for a constant variable
    uniquenesses: np.ndarray  # (p,); NaN for a constant variable
    factor_correlations: np.ndarray  # (m, m)


def structure(model: Model) -> Structure | None:
    """None for the other methods."""
    if not isinstance(model.scorer, FactorScorer):
        return None
    factors, widen = model.scorer.factors, model.columns.widen
    with computing():
        return Structure(
            widen(factors.loadings()[0].numpy().T, 0).T,
            widen(factors.markers.uniquenesses()[0, :, 0].numpy(), np.nan),
            factors.correlations()[0].numpy(),
        )


def warn_if_ill_determined(model: Model, sample: Sample) -> None:
    """Of too many factors, and of markers that are copies of one another in the training `sample`."""
    if not isinstance(model.scorer, FactorScorer):
        return
    factors, m, p = model.scorer.factors, model.n_components, len(model.columns.kept)
    fewer = f" Lower {word('n_components')}, or leave it to be found." * (m > 1)
    if m > identified(p):
        warn(
            f"The correlations of {p} marker(s) determine at most {identified(p)} factor(s), so the loadings of {m} "
            f"are partly arbitrary.{fewer}",
            DataWarning,
        )
    elif (shared := int(factors.shared())) < m:
        warn(
            f"The markers share only {shared} factor(s), and {m} were fitted: the rest say little.{fewer}", DataWarning
        )
    suspects = factors.markers.noise.flatten().argsort()[:SUSPECTS].sort().values
    y = sample.y[..., suspects.to(sample.y.device)]
    y = torch.nn.functional.normalize((y - sample.mean(y)) * sample.weights.sqrt(), dim=1)[0]
    if y.shape[0] > 10 and len(pairs := suspects[((y.T @ y).abs() > ALIKE).triu(1).nonzero().cpu()]):
        named = ([model.columns.names[j] for j in model.columns.kept[pair]] for pair in pairs[:5].numpy())
        warn(
            f"These markers are copies of one another: {'; '.join(map(listing, named))}. The model takes them for "
            "independent readings with no noise, and a factor follows them alone. Keep one of each.",
            DataWarning,
        )

"""The scikit-learn transformers."""

import os

from fsdam.model import state

from .base import Base
from .factors import MonotoneFactors
from .freeform import NonlinearPCA
from .monotone import FSDAM
from .published import PublishedFSDAM

__all__ = ["FSDAM", "MonotoneFactors", "NonlinearPCA", "PublishedFSDAM", "load"]


def load(path: str | os.PathLike[str]) -> Base:
    """Read a model that `save`, or R's `fsdam_save()`, wrote. Nothing in the file is run."""
    model = state.load(path)
    kind = {kind.__name__: kind for kind in (FSDAM, MonotoneFactors, NonlinearPCA, PublishedFSDAM)}[
        model.options.estimator
    ]
    estimator: Base = kind(**model.options.parameters())
    return estimator._adopt(model)

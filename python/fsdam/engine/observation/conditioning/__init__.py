"""The E-step: a Gaussian row, given its cells."""

from .posterior import Posterior, condition
from .unknowns import Unknowns

__all__ = ["Posterior", "Unknowns", "condition"]

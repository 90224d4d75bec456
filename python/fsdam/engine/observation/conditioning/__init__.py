"""The E-step: a Gaussian row, given its cells."""

from .posterior import Posterior

__all__ = ["Posterior"]

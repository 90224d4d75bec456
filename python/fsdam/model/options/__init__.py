"""Every default and check of an option."""

from .kinds import KINDS, FactorOptions, FreeformOptions, MonotoneOptions, PublishedOptions
from .shared import NetworkOptions, ObservedOptions, Options

__all__ = [
    "KINDS",
    "FactorOptions",
    "FreeformOptions",
    "MonotoneOptions",
    "NetworkOptions",
    "ObservedOptions",
    "Options",
    "PublishedOptions",
]

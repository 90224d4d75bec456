"""Telling a value that was imputed beyond a detection limit from one that a laboratory wrote there.

The second is censored when a table is read, and the first must not be, or every completed table would have the same
scores. A column's attributes do not survive `cbind`, `assign` or a CSV file, so the sign is in the number itself: it
has six significant digits, and then the six of SIGNATURE. One reading in fifty million looks so by chance, and none
that was rounded.
"""

import numpy as np

SIGNATURE = 271_828


def _unit(x: np.ndarray) -> np.ndarray:
    """Of the twelfth significant digit."""
    return 10.0 ** (np.floor(np.log10(np.abs(x).clip(1e-290))) - 11)


def signed(x: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Values with the signature, each moved a little further to its side: -1 for down, and +1 for up."""
    x = x + sides * 2e6 * _unit(x) * (x != 0)
    unit = _unit(x)
    return np.sign(x) * (np.floor(np.abs(x) / unit / 1e6) * 1e6 + SIGNATURE) * unit


def is_drawn(x: np.ndarray) -> np.ndarray:
    digits = np.abs(x) / _unit(x)
    return np.abs(digits - np.floor(digits / 1e6) * 1e6 - SIGNATURE) < 0.01

"""Labels of groups, subjects and samples. "Plate A ", "plate a" and "Plate  A" are all "Plate A"."""

from collections.abc import Sequence

import numpy as np

from .source import label


def key(text: str) -> str:
    """What two spellings of one label share."""
    return " ".join(text.split()).casefold()


def labelled(cells: np.ndarray, labels: Sequence[str] | None) -> tuple[np.ndarray, Sequence[str]]:
    """Positions among labels, and those labels, taking numbers as their own."""
    if labels is not None:
        return cells, labels
    numbers = np.unique(cells[~np.isnan(cells)])
    return np.where(np.isnan(cells), np.nan, np.searchsorted(numbers, cells)), [label(each) for each in numbers]


def label_keys(cells: np.ndarray, labels: Sequence[str] | None) -> np.ndarray:
    """Each cell's `key`, which is empty where it is missing."""
    places, labels = labelled(cells, labels)
    return np.array([*map(key, labels), ""])[np.nan_to_num(places, nan=-1).astype(np.intp)]

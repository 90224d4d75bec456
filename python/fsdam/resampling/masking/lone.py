"""Markers that no other predicts, and the components that a fit really gives them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsdam.model import fitting
from fsdam.model.observing import Planned
from fsdam.model.options import Options

from . import NEXT_TO_NONE

# A marker is lone if the others explain next to none of it, or little beside the best-predicted one.
LITTLE = 0.2
HELD = 0.5  # the share of a marker's variance that a fit must explain
MOST_LONE = 10  # a component for each of more markers, or for half of all, summarises nothing


class Advice(NamedTuple):
    markers: pd.DataFrame
    unheld: list[str]  # by the shared components
    n_components: int


def advise(options: Options, planned: Planned, predicted: np.ndarray, shared: int, possible: int) -> Advice:
    """From the share of each varying marker that is `predicted`, and the number of `shared` components."""
    lone = (predicted < max(NEXT_TO_NONE, LITTLE * predicted.max())) | (shared == 0)
    places, count = planned.training.columns.kept[lone], int(lone.sum())
    # To a factor model, a latent that one marker measures is noise.
    few = count <= MOST_LONE and 2 * count < len(lone) and not options.joint
    # Other components may come between those of the lone markers, so there is room for as many again.
    most = min(shared + 2 * count * few, possible)
    first = _first_held(options, planned, places, shared, most) if count and most else np.zeros(count, int)
    names = pd.Index([planned.training.columns.names[j] for j in places], name="variable")
    markers = {"predicted": predicted[lone].clip(0), "component": [f"C{m}" if m else None for m in first]}
    unheld = names[(first == 0) | (first > shared)].tolist()
    return Advice(pd.DataFrame(markers, names), unheld, int(first.max(initial=shared)))


def _first_held(options: Options, planned: Planned, places: np.ndarray, least: int, most: int) -> np.ndarray:
    """For each of these markers, the fewest components with which the user's own fit holds it; 0 if none does."""

    def held(m: int) -> np.ndarray:
        model = fitting.train(replace(options, n_components=m, verbose=False), planned)[0]
        return np.asarray(model.report.explained[:, places] >= HELD)

    if options.nested:
        return np.asarray(held(most).argmax(0))
    first = np.zeros(len(places), int)
    for m in range(least, most + 1):  # each number is a fit of its own, which may drop what a smaller one held
        first = np.where(held(m)[-1], np.where(first > 0, first, m), 0)
        if first.all():
            break
    return first

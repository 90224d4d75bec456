"""The figure of a diagnosis: which samples fit worst, on which marker, and what their cells were."""

from typing import Any, NamedTuple

import numpy as np

from fsdam.support import checks
from fsdam.support.messages import InputError, listing, word
from fsdam.tables.table import frame_names, some_rows

from .groups import distributions
from .selection import MOST_POINTS, caption

CELLS = {"measured": "measured", "censored": "censored", "missing": "missing", "wild": "suspect"}
COLUMNS = (*CELLS, "distance", "outlying", "worst")


class Diagnosis(NamedTuple):
    """Line i stands at height -i. Line 0 has every row, and each other line has one."""

    rows: np.ndarray  # of lines 1, 2, ...: positions in the diagnosis, from 0, most distant first
    points: np.ndarray  # (points, 2): a distance and a height
    outlying: np.ndarray  # (points,)
    names: list[str]  # of the lines
    details: list[str]
    label: str
    note: str


def diagnosis(result: Any, n_rows: int = 20) -> Diagnosis:
    """From the data frame that `diagnose` returns, or some of its rows."""
    if absent := [name for name in COLUMNS if name not in (frame_names(result) or ())]:
        raise InputError(f"{word('result')} must come from {word('diagnose')}, but lacks {listing(absent)}.")
    distances, outlying = result["distance"].to_numpy(float), result["outlying"].to_numpy(bool, na_value=False)
    scored = np.flatnonzero(~np.isnan(distances))
    rows = scored[np.argsort(-distances[scored], kind="stable")[: checks.whole("n_rows", n_rows, 1, 100)]]
    every = np.union1d(scored[some_rows(len(scored), MOST_POINTS)], rows)
    spread = distributions(distances[every], np.zeros(len(every)), 1)[0] - 1
    drawn = np.r_[every, rows]
    details = [
        f"{row['worst']}; " + ", ".join(f"{row[kind]:,.0f} {words}" for kind, words in CELLS.items() if row[kind])
        for _, row in result.iloc[rows].iterrows()
    ]
    note = caption(
        "Diamonds are outlying." * bool(outlying.any()),
        "Right: the marker that fits worst, and the row's cells.",
        f"The top line has {len(every):,} of the rows." * (len(every) < len(scored)),
        f"{len(distances) - len(scored):,} row(s) with nothing observed have no distance."
        * (len(scored) < len(distances)),
    )
    return Diagnosis(
        rows,
        np.c_[distances[drawn], np.r_[spread, -1 - np.arange(len(rows))]],
        outlying[drawn],
        [f"All {len(scored):,} rows", *map(str, result.index[rows])],
        [f"{outlying.sum():,} outlying", *details],
        "Distance from the fit",
        note,
    )

"""What the reproductions share: their settings, and writing tables and figures."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

import fsdam


@dataclass(frozen=True)
class Report:
    folder: Path
    epochs: int
    n_sets: int
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the first words of their titles

    def published(self, m: int, random_state: int = 1, **options: Any) -> fsdam.PublishedFSDAM:
        return fsdam.PublishedFSDAM(m, epochs=self.epochs, random_state=random_state, verbose=False, **options)

    def default(self, m: int) -> fsdam.FSDAM:
        """On the values as they come, so that its errors are on the scale of the others'."""
        return fsdam.FSDAM(m, transformation="none")

    def table(self, title: str, table: pd.DataFrame) -> None:
        self.tables[re.split(r"[:,]| \(", title)[0]] = table
        text = f"{title}\n{table.to_string(float_format='{:.3g}'.format, na_rep='')}\n\n"
        print(text, end="", flush=True)
        with (self.folder / "tables.txt").open("a", encoding="utf-8") as file:
            file.write(text)

    def figure(self, name: str, figure: Figure) -> None:
        figure.savefig(self.folder / f"{name}.png", dpi=120)


def panels(down: int, across: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(3.6 * across, 3.1 * down), layout="constrained")
    return figure, figure.subplots(down, across, squeeze=False)


def spearman(a: Any, b: Any) -> np.ndarray:
    """Each column of a against each of b."""
    return np.corrcoef(rankdata(a, axis=0).T, rankdata(b, axis=0).T)[: np.shape(a)[1], np.shape(a)[1] :]


def recovery(latents: Any, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The component that best stands for each latent, and their |Spearman|."""
    agreement = np.abs(spearman(latents, scores))
    rows, order = linear_sum_assignment(agreement, maximize=True)
    return order, agreement[rows, order]

"""Which rows a bootstrap replicate takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pandas import Series, factorize

from ..messages import InputError, position, word
from ..training import Training


@dataclass(frozen=True)
class Design:
    """Clusters of rows, sorted by stratum. Each stratum draws as many clusters as it has."""

    seed: int
    rows: np.ndarray  # in order of cluster
    starts: np.ndarray  # of each cluster in `rows`
    sizes: np.ndarray
    stratum_start: np.ndarray  # for each cluster, the first cluster of its stratum
    stratum_size: np.ndarray

    @classmethod
    def of(cls, training: Training, strata: Any, clusters: Any, seed: int) -> "Design":
        n = len(training.values)
        stratum = np.zeros(n, int) if strata is None else _labels(strata, "strata", training)
        cluster = np.arange(n) if clusters is None else _labels(clusters, "clusters", training)
        rows = np.lexsort((cluster, stratum))
        starts = np.flatnonzero(np.diff(cluster[rows], prepend=-1) | np.diff(stratum[rows], prepend=-1))
        if len(starts) > cluster.max() + 1:
            raise InputError(f"Each of the {word('clusters')} must lie within one of the {word('strata')}.")
        _, first, which, counts = np.unique(stratum[rows[starts]], True, True, True)
        if counts.max() == 1:
            raise InputError(
                f"With these {word('strata')} and {word('clusters')} there is one unit to draw from in every "
                "stratum, so all replicates would be the same."
            )
        return cls(seed, rows, starts, np.diff(starts, append=n), first[which], counts[which])

    def draw(self, replicate: int) -> np.ndarray:
        """The rows of one replicate, which depend on the seed and its number alone."""
        drawn = self.stratum_start + np.random.default_rng([self.seed, replicate]).integers(self.stratum_size)
        sizes = self.sizes[drawn]
        within = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        return self.rows[np.repeat(self.starts[drawn], sizes) + within]

    def batch(self, replicates: range) -> tuple[np.ndarray, np.ndarray]:
        """Rows (B, longest), and which of them count: a short replicate is padded with repeats."""
        drawn = [self.draw(replicate) for replicate in replicates]
        lengths = np.array([len(rows) for rows in drawn])
        return np.stack([np.resize(rows, lengths.max()) for rows in drawn]), np.arange(lengths.max()) < lengths[:, None]


def _labels(values: Any, name: str, training: Training) -> np.ndarray:
    n = len(training.table.values)
    if np.shape(values) != (n,):
        raise InputError(f"{word(name)} must have one value for each of the {n} rows, not {np.size(values)}.")
    labels = factorize(Series(np.asarray(values)[training.rows]))[0]
    if (labels < 0).any():
        row = np.arange(n)[training.rows][labels.argmin()]
        raise InputError(f"{word(name)} is missing in row {position(row)}.")
    return labels

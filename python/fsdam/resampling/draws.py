"""Which rows a bootstrap replicate takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pandas import Series, factorize

from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, position, warn, word
from fsdam.tables.labels import key
from fsdam.tables.training import Training


@dataclass(frozen=True)
class Design:
    """Clusters of rows, sorted by stratum. Each stratum draws as many clusters as it has."""

    seed: int
    clusters: np.ndarray  # of each row
    rows: np.ndarray  # in order of cluster
    starts: np.ndarray  # of each cluster in `rows`
    sizes: np.ndarray
    stratum_start: np.ndarray  # for each cluster, the first cluster of its stratum
    stratum_size: np.ndarray

    @classmethod
    def of(cls, training: Training, strata: Any, clusters: Any, seed: int) -> Design:
        n = len(training.values)
        stratum = np.zeros(n, int) if strata is None else labels(strata, "strata", training)
        cluster = np.arange(n) if clusters is None else labels(clusters, "clusters", training)
        home = stratum[np.unique(cluster, return_index=True)[1]]
        if (home[cluster] != stratum).any():
            raise InputError(f"Each of the {word('clusters')} must lie within one of the {word('strata')}.")
        stratum = _pool_lone(home)[cluster]
        rows = np.lexsort((cluster, stratum))
        starts = np.flatnonzero(np.diff(cluster[rows], prepend=-1))
        _, first, which, counts = np.unique(stratum[rows[starts]], True, True, True)
        return cls(seed, cluster, rows, starts, np.diff(starts, append=n), first[which], counts[which])

    def draw(self, replicate: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of one replicate, which depend on the seed and its number alone; and the draw that gave each."""
        drawn = self._clusters(replicate)
        sizes = self.sizes[drawn]
        within = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        return self.rows[np.repeat(self.starts[drawn], sizes) + within], np.repeat(np.arange(len(drawn)), sizes)

    def _clusters(self, replicate: int) -> np.ndarray:
        rng, size = np.random.default_rng([self.seed, replicate]), self.stratum_size
        # Each stratum first sets one cluster aside. Drawing from all h
        # would give only (h - 1) / h of the variance: half of it, for matched pairs.
        aside = rng.integers(size)[self.stratum_start]
        return np.asarray(self.stratum_start + (aside + 1 + rng.integers(np.maximum(size - 1, 1))) % size)

    def batch(self, replicates: range) -> tuple[np.ndarray, np.ndarray]:
        """Rows (B, longest), and which of them count: a short replicate is padded with repeats."""
        drawn = [self.draw(replicate)[0] for replicate in replicates]
        lengths = np.array([len(rows) for rows in drawn])
        return np.stack([np.resize(rows, lengths.max()) for rows in drawn]), np.arange(lengths.max()) < lengths[:, None]


def _pool_lone(strata: np.ndarray) -> np.ndarray:
    """Each cluster's stratum, with those that are alone in theirs put together."""
    lone = np.bincount(strata)[strata] == 1
    if lone.all():
        raise InputError(
            f"With these {word('strata')} and {word('clusters')} there is one unit to draw from in every "
            "stratum, so all replicates would be the same."
        )
    if lone.any():
        outcome = "They are pooled into one" if lone.sum() > 1 else "It is in every replicate, and adds no variance"
        warn(f"{lone.sum()} of the {word('strata')} had a single unit to draw from. {outcome}.", DataWarning)
    return np.where(lone, -1, strata)


def labels(values: Any, name: str, training: Training) -> np.ndarray:
    """The groups of the training rows, numbered from 0."""
    n = len(training.table.values)
    numbers, given = factorize(Series(checks.one_per_row(name, np.asarray(values), n)[training.rows]))
    merged = factorize(Series([key(each) or None if isinstance(each, str) else each for each in given], dtype=object))[
        0
    ]
    numbers = np.append(merged, -1)[numbers]
    if (numbers < 0).any():
        row = training.positions[numbers.argmin()]
        raise InputError(f"{word(name)} is missing in row {position(row)}.")
    return numbers

"""A user's function of rows, weights and normal scores, on the main fit and on each replicate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsdam.model.fitted import component_names
from fsdam.resampling.draws import Design
from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, listing, position, warn, word
from fsdam.tables.training import Training

Function = Callable[[np.ndarray, np.ndarray, pd.DataFrame], Any]


@dataclass(frozen=True)
class Statistic:
    """It runs in the caller's thread once the replicates are fitted, so it need not be picklable or thread-safe."""

    function: Function
    rows: pd.Series  # each training row's position in the user's table, under its label there
    weights: np.ndarray  # of the table's rows, as they were given
    estimate: pd.Series

    @classmethod
    def of(cls, function: Function, data: Any, training: Training, weights: Any, normal: np.ndarray) -> "Statistic":
        """Try it on the main fit's `normal` scores, so that a mistake in it shows before any replicate is fitted."""
        if not callable(function):
            raise checks.refuse("statistic", "a function of rows, weights and scores", function)
        n = len(training.table.values)
        rows = pd.Series(np.arange(n), data.index if isinstance(data, pd.DataFrame) else None).iloc[training.rows]
        weights = np.ones(n) if weights is None else np.asarray(weights, np.float64).reshape(n)
        estimate = _evaluate(function, rows, weights, normal)
        if estimate.index.has_duplicates:
            twice = estimate.index[estimate.index.duplicated()].unique()
            raise InputError(f"{word('statistic')} gives several values the same name: {listing(twice)}.")
        return cls(function, rows, weights, estimate)

    def replicates(self, design: Design, normal: np.ndarray) -> pd.DataFrame:
        """Its values from each replicate's normal scores of the training rows, (replicates, n, m); NaN if it fails."""
        terms = self.estimate.index
        values, errors = np.full((len(normal), len(terms)), np.nan), []
        for number, scores in enumerate(normal):
            drawn = design.draw(number)
            try:
                found = _evaluate(self.function, self.rows.iloc[drawn], self.weights, scores[drawn])
                if isinstance(terms, pd.RangeIndex) and len(found) != len(terms):
                    raise InputError(f"it gave {len(found)} unnamed values, not {len(terms)}")
                values[number] = found.reindex(terms)  # a rare category's term can be absent
            except Exception as error:
                errors.append(str(error) or type(error).__name__)
        values[~np.isfinite(values)] = np.nan
        if failed := int(np.isnan(values).any(1).sum()):
            cause = f"The first error was: {errors[0]}" if errors else "Some values were missing or infinite."
            warn(
                f"{word('statistic')} failed in {failed:,} of {len(values):,} replicates, which its intervals "
                f"leave out. {cause}",
                DataWarning,
            )
        names = [str(term if isinstance(term, str) else position(term)) for term in terms]
        return pd.DataFrame(values, columns=names)


def _evaluate(function: Function, rows: pd.Series, weights: np.ndarray, normal: np.ndarray) -> pd.Series:
    """The scores carry the rows' labels, so that they line up with `outcome.iloc[rows]`."""
    positions = rows.to_numpy(copy=True)
    scores = pd.DataFrame(normal, rows.index, component_names(normal.shape[1]))
    result = function(positions, weights[positions], scores)
    named = hasattr(result, "keys")
    try:
        values = pd.Series(result if named else np.ravel(result), dtype=np.float64, copy=True)
    except (TypeError, ValueError):
        values = pd.Series([], dtype=np.float64)
    if values.empty or result is None:
        raise InputError(f"{word('statistic')} must give one or more numbers, not a {type(result).__name__}.")
    return values.rename(str) if named else values

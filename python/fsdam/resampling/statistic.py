"""A user's function of rows, weights and normal scores, on the main fit and on each replicate."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsdam.model.fitted import Model, component_names
from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, listing, position, warn, word
from fsdam.tables.training import Training

from .draws import Design


@dataclass(frozen=True)
class Replicate:
    """A replicate's own model. Its components are matched to the main fit's, and share their signs."""

    _model: Model
    _order: np.ndarray
    _signs: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        """The scores of any rows, (n, m)."""
        return self._model.transform(self._model.read(X, quiet=True))[:, self._order] * self._signs

    def normal_scores(self, X: Any) -> np.ndarray:
        """The same under the inverse normal transform of the replicate's rows."""
        return self._model.normal(self._model.transform(self._model.read(X, quiet=True)))[:, self._order] * self._signs

    def standard_errors(self, X: Any) -> np.ndarray:
        return self._model.standard_errors(self._model.read(X, quiet=True))[:, self._order]


def asked_for(function: Callable[..., Any]) -> set[str]:
    """Which of `clusters` and `model` a statistic names, after its first three arguments."""
    if not callable(function):
        raise checks.refuse("statistic", "a function of rows, weights and scores", function)
    return {"clusters", "model"} & set(list(inspect.signature(function).parameters)[3:])


@dataclass(frozen=True)
class Statistic:
    """It runs in the caller's thread once the replicates are fitted, so it need not be picklable or thread-safe."""

    function: Callable[..., Any]
    rows: pd.Series  # each training row's position in the user's table, under its label there
    weights: np.ndarray  # of the table's rows, as they were given

    @classmethod
    def of(cls, function: Callable[..., Any], data: Any, training: Training, weights: Any) -> Statistic:
        n = len(training.table.values)
        rows = pd.Series(np.arange(n), data.index if isinstance(data, pd.DataFrame) else None).iloc[training.rows]
        return cls(function, rows, np.ones(n) if weights is None else np.asarray(weights, np.float64).reshape(n))

    def estimate(self, design: Design, main: Model, normal: np.ndarray) -> pd.Series:
        """On the main fit's `normal` scores, where a mistake in the function shows before any replicate is fitted."""
        model = Replicate(main, np.arange(main.n_components), np.ones(main.n_components))
        found = self._evaluate(np.arange(len(normal)), normal, design.clusters, model)
        if found.index.has_duplicates:
            twice = found.index[found.index.duplicated()].unique()
            raise InputError(f"{word('statistic')} gives several values the same name: {listing(twice)}.")
        return found

    def replicates(
        self, terms: pd.Index, design: Design, each: Iterable[tuple[int, np.ndarray, Replicate | None]]
    ) -> pd.DataFrame:
        """Its values, from each replicate's number, normal scores of the training rows, and model; NaN if it fails."""
        rows, errors = [], []
        for number, scores, model in each:
            drawn, clusters = design.draw(number)
            try:
                found = self._evaluate(drawn, scores[drawn], clusters, model)
                if isinstance(terms, pd.RangeIndex) and len(found) != len(terms):
                    raise InputError(f"it gave {len(found)} unnamed values, not {len(terms)}")
                rows.append(found.reindex(terms).to_numpy())  # a rare category's term can be absent
            except Exception as error:
                rows.append(np.full(len(terms), np.nan))
                errors.append(str(error) or type(error).__name__)
        values = np.where(np.isfinite(rows), rows, np.nan)
        if failed := int(np.isnan(values).any(1).sum()):
            cause = f"The first error was: {errors[0]}" if errors else "Some values were missing or infinite."
            warn(
                f"{word('statistic')} failed in {failed:,} of {len(values):,} replicates, which its intervals "
                f"leave out. {cause}",
                DataWarning,
            )
        return pd.DataFrame(values, columns=[str(term if isinstance(term, str) else position(term)) for term in terms])

    def _evaluate(
        self, drawn: np.ndarray, normal: np.ndarray, clusters: np.ndarray, model: Replicate | None
    ) -> pd.Series:
        """The scores carry the rows' labels, so that they line up with `outcome.iloc[rows]`."""
        rows, further = self.rows.iloc[drawn], {"clusters": clusters + position(0), "model": model}
        positions, scores = rows.to_numpy(copy=True), pd.DataFrame(normal, rows.index, component_names(normal.shape[1]))
        asked = {name: further[name] for name in asked_for(self.function)}
        result = self.function(positions, self.weights[positions], scores, **asked)
        named = hasattr(result, "keys")
        try:
            values = pd.Series(result if named else np.ravel(result), dtype=np.float64, copy=True)
        except TypeError, ValueError:
            values = pd.Series([], dtype=np.float64)
        if values.empty or result is None:
            raise InputError(f"{word('statistic')} must give one or more numbers, not a {type(result).__name__}.")
        return values.rename(str) if named else values

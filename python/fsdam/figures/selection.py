"""Which components, variables and rows a figure or a printout shows, and the words that say so."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.model.fitted import Model
from fsdam.support import checks
from fsdam.support.messages import InputError, word
from fsdam.tables.table import Table, some_rows

MOST_POINTS = 5000


def clusters(model: Model) -> np.ndarray:
    """The leading component that each variable follows most, from 0; -1 for a constant variable."""
    correlations = model.columns.narrow(model.report.correlations[: model.n_leading])
    return model.columns.widen(np.abs(correlations).argmax(0), -1)


def by_strength(model: Model, components: Sequence[int]) -> list[int]:
    """The varying variables, by their largest absolute Spearman correlation with these components."""
    strength = np.abs(model.columns.narrow(model.report.correlations[list(components)])).max(0)
    return model.columns.kept[np.argsort(-strength, kind="stable")].tolist()


def component_places(model: Model, numbers: Any, argument: str = "components") -> list[int]:
    return [checks.whole(argument, number, 1, model.n_components) - 1 for number in _several(numbers)]


def variable_places(model: Model, variables: Any) -> list[int]:
    if not (places := model.columns.locate(_several(variables), "variables")):
        raise InputError(f"{word('variables')} must name at least one variable.")
    return places


def variable_count(n_variables: Any) -> int:
    return checks.whole("n_variables", n_variables, 1, 1000)


def names_of(model: Model, chosen: Sequence[int]) -> list[str]:
    return [model.columns.names[j] for j in chosen]


def component_label(model: Model, j: int) -> str:
    return f"{model.component_names[j]} ({model.explained_ratio[j]:.0%} of variance)"


class Drawn(NamedTuple):
    """As many of a table's rows as a plot can show."""

    rows: np.ndarray  # positions, from 0
    total: int
    table: Table
    scores: np.ndarray

    @property
    def note(self) -> str:
        return f"{len(self.rows):,} of {self.total:,} rows, drawn at random." * (len(self.rows) < self.total)


def drawn_rows(model: Model, X: Any) -> Drawn:
    found = model.read(X)
    rows = some_rows(len(found.values), MOST_POINTS)
    table = found.take(rows)
    return Drawn(rows, len(found.values), table, model.transform(table))


def caption(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def require_same_fit(model: Model, mse: np.ndarray) -> None:
    if not np.array_equal(mse, model.report.mse):
        raise InputError(f"{word('bootstrap')} comes from another fit. Bootstrap this one.")


def _several(values: Any) -> list[Any]:
    return [values] if np.isscalar(values) else list(values)

"""A study's rows as the engine takes them: in order of their subjects, with uncorrelated terms."""

from typing import Any, NamedTuple

import numpy as np
import torch

from fsdam.engine.machine.runtime import tensor
from fsdam.engine.regression.mixed import Subjects
from fsdam.engine.regression.objective import Terms
from fsdam.support.messages import InputError, listing, position, shown, word
from fsdam.tables.covariates import encoded
from fsdam.tables.labels import labelled
from fsdam.tables.table import read_columns
from fsdam.tables.training import Training

from .design import MOST_COLUMNS, MOST_SLOPES, Basis, Design, basis_of, require_subject_weights, require_within

FEWEST_SUBJECTS = 3


class Study(NamedTuple):
    """Arrays have all the table's rows, in its own order."""

    training: Training  # whose rows, the measured ones, are in order of their subjects
    order: np.ndarray  # of all rows, by subject
    subject: str | None
    subjects: np.ndarray  # numbered from 0; each row by itself if there is no `subject`
    labels: list[str]
    fixed: Basis
    random: Basis  # with no columns if nobody has two measured rows
    trends: np.ndarray  # (n, t): the adjusted numbers
    plates: np.ndarray  # (n, c): the levels of the adjusted groupings, numbered through all of them
    groupings: list[slice]  # each one's numbers

    @property
    def grouping_names(self) -> list[str]:
        return [term.name for term in self.training.columns.terms if len(term.levels or ()) > 1]

    def terms(self, rows: np.ndarray | slice, device: torch.device) -> Terms:
        present, of_row = np.unique(self.subjects[rows], return_inverse=True)
        slopes = tensor(self.random.values[rows], device)
        return Terms(
            tensor(self.fixed.values[rows, 1:], device),
            tensor(self.trends[rows], device),
            torch.tensor(self.plates[rows], device=device),
            self.groupings,
            Subjects(torch.tensor(of_row, device=device), len(present), slopes),
        )

    def description(self) -> list[str]:
        training, terms = self.training, self.training.columns.terms
        (n, p), empty = training.values.shape, len(self.subjects) - len(training.values)
        rows = f"{n:,}{' weighted' * training.weighted} rows of {p:,} marker{'s' * (p > 1)}"
        if self.subject is not None:
            rows += f", from {len(np.unique(self.subjects[training.rows])):,} subjects ({shown(self.subject)})"
        lines = [
            f"{rows}." + f" {empty:,} more rows have no marker or no weight, and are only predicted." * bool(empty)
        ]
        if self.subject is not None and not len(self.random.mixing):
            lines.append("Nobody has two rows, so there is no random part.")
        if self.groupings:
            lines.append(f"The levels of {listing(self.grouping_names)} have random effects.")
        if trends := [term.name for term in terms if not term.levels]:
            lines.append(f"Adjusted for a trend in {listing(trends)}.")
        return lines


def study_of(training: Training, data: Any, fixed: Design, random: Design | None, subject: str | None) -> Study:
    if subject is None and random is not None:
        raise InputError(f"{word('random')} needs {word('subject')}, the column that names each row's subject.")
    n = len(training.table.values)
    subjects, labels = (np.arange(n), []) if subject is None else _subjects(data, subject)
    by_subject = np.argsort(subjects[training.rows], kind="stable")
    rows = training.positions[by_subject]
    training = training._replace(rows=rows, values=training.values[by_subject], weights=training.weights[by_subject])
    weights = np.zeros(n)
    weights[rows] = training.weights / training.weights.sum()

    slopes, count = Basis(np.empty((n, 0)), np.empty((0, 0))), len(np.unique(subjects[rows]))
    if subject is not None and random is not None:
        if count < FEWEST_SUBJECTS:
            raise InputError(f"{word('subject')} has {count} level(s), and a regression needs {FEWEST_SUBJECTS}.")
        require_subject_weights(weights, subjects, labels)
        require_within(random._replace(values=random.values[rows]), subjects[rows], subject)
        if count < len(rows):
            slopes = basis_of(random, weights, "random", 1 + MOST_SLOPES)

    basis, trends, plates, groupings = basis_of(fixed, weights, "formula", MOST_COLUMNS), [], [], list[slice]()
    for term in training.columns.terms:
        values, first = encoded(term, training.table.covariates[term.name]), groupings[-1].stop if groupings else 0
        if term.levels is None:
            trends.append(values)
        elif len(term.levels) > 1:
            plates.append(values.astype(np.int64) + first)
            groupings.append(slice(first, first + len(term.levels)))
    if trends:  # which the formula's terms must not be aliased with
        names = [term.name for term in training.columns.terms if not term.levels]
        both = Design(np.column_stack([*trends, fixed.values]), names + fixed.names, names + fixed.terms)
        basis_of(both, weights, "formula", MOST_COLUMNS + len(names))
    return Study(
        training,
        np.argsort(subjects, kind="stable"),
        subject,
        subjects,
        labels,
        basis,
        slopes,
        np.reshape(trends, (len(trends), n)).T,
        np.array(plates, np.int64).reshape(len(plates), n).T,
        groupings,
    )


def _subjects(data: Any, name: str) -> tuple[np.ndarray, list[str]]:
    column = read_columns(data, [name], f"that {word('subject')} names")[name]
    if len(rows := np.flatnonzero(np.isnan(column.values))):
        raise InputError(
            f"The subject, {shown(name)}, is missing in {len(rows):,} row(s), first in row {position(rows[0])}. "
            "Fill it in, or leave those rows out."
        )
    places, labels = labelled(*column)
    return places.astype(np.intp), list(labels)

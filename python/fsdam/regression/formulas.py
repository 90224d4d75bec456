"""Python's formulas, through formulaic. R has its own."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError

from fsdam.support import checks
from fsdam.support.messages import InputError, word
from fsdam.tables.table import frame_names

from .design import Design, formula_columns


class Recipe(NamedTuple):
    """How a formula made its columns, so that new rows get the same levels, centres and knots."""

    argument: str
    spec: ModelSpec
    levels: dict[str, tuple[str, ...] | None]  # of each variable; None for numbers

    def design(self, data: Any) -> Design:
        return self.of_frame(frame_of(data, list(self.levels), self.levels))

    def of_frame(self, frame: pd.DataFrame) -> Design:
        return _evaluated(self.spec, frame, self.argument)[0]


def learn(formula: Any, data: Any, argument: str) -> tuple[Design, Recipe]:
    if not isinstance(formula, str):
        raise checks.refuse(argument, 'a formula as text, such as "arm * day"', formula)
    if (header := frame_names(data)) is None:
        raise InputError(f"{word('X')} must be a data frame, with the markers and the columns that the formula names.")
    try:
        parsed = Formula(formula.strip().removeprefix("~"))
    except FormulaicError as error:
        raise InputError(f"{word(argument)} cannot be read: {error}") from error
    if not isinstance(parsed, SimpleFormula):
        raise InputError(
            f'{word(argument)} has only a right-hand side, such as "arm * day". The factors are the response, and '
            f"random effects go in {word('subject')} and {word('random')}."
        )
    # Inside a call, formulaic also lists names that are no columns, such as `np` and `contr`.
    plain = {factor.expr for term in parsed for factor in term.factors if factor.eval_method.value == "lookup"}
    frame = frame_of(data, sorted(name for name in parsed.required_variables if name in header or name in plain))
    design, spec = _evaluated(ModelSpec(parsed, output="numpy", na_action="ignore"), frame, argument)
    levels = {name: tuple(each.cat.categories) if each.dtype == "category" else None for name, each in frame.items()}
    return design, Recipe(argument, spec, levels)


def frame_of(data: Any, names: list[str], known: dict[str, tuple[str, ...] | None] | None = None) -> pd.DataFrame:
    columns = {
        name: values if labels is None else pd.Categorical.from_codes(values.astype(int), labels)
        for name, (values, labels) in formula_columns(data, names, known).items()
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(data)))


def _evaluated(spec: ModelSpec, frame: pd.DataFrame, argument: str) -> tuple[Design, ModelSpec]:
    try:
        with np.errstate(all="ignore"):  # a term that is not finite is refused later, by name
            matrix = spec.get_model_matrix(frame)
    except FormulaicError as error:
        raise InputError(f"{word(argument)} cannot be evaluated: {error}") from error
    learnt = matrix.model_spec
    terms = [str(term) if term.degree else "" for term, columns in learnt.term_indices.items() for _ in columns]
    return Design(np.array(matrix, np.float64), list(learnt.column_names), terms), learnt

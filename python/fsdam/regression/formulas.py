"""Python's formulas, through formulaic. R has its own."""

import ast
import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import C

from fsdam.support import checks
from fsdam.support.messages import InputError, listing, word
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
    except (FormulaicError, SyntaxError) as error:
        if "|" not in formula:
            raise InputError(f"{word(argument)} cannot be read: {str(error).splitlines()[0]}") from error
        parsed = None
    if not isinstance(parsed, SimpleFormula):
        raise InputError(
            f'{word(argument)} has only a right-hand side, such as "arm * day". The factors are the response, and '
            f"random effects go in {word('subject')} and {word('random')}."
        )
    frame = frame_of(data, _variables(parsed, header))
    design, spec = _evaluated(ModelSpec(parsed, output="numpy", na_action="ignore"), frame, argument)
    levels = {name: tuple(each.cat.categories) if each.dtype == "category" else None for name, each in frame.items()}
    return design, Recipe(argument, spec, levels)


def _variables(formula: SimpleFormula, header: Sequence[str]) -> list[str]:
    """The columns that it names. formulaic's own list lacks those in a spline, and those named as a function is."""
    names = set()
    for factor in (factor for term in formula for factor in term.factors):
        if factor.eval_method.value == "lookup":
            names.add(factor.expr)
        elif factor.eval_method.value == "python":
            quoted = re.findall(r"`(.+?)`", factor.expr) + re.findall(r"\bQ\('(.+?)'\)", factor.expr)
            nodes = list(ast.walk(ast.parse(re.sub(r"`.+?`", "_", factor.expr))))
            called = [node.func for node in nodes if isinstance(node, ast.Call)]
            plain = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
            names |= {*quoted, *plain} & {*header}
    return sorted(names)


def frame_of(data: Any, names: list[str], known: dict[str, tuple[str, ...] | None] | None = None) -> pd.DataFrame:
    columns = {
        name: values if labels is None else pd.Categorical.from_codes(values.astype(int), labels)
        for name, (values, labels) in formula_columns(data, names, known).items()
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(data)))


def _categorical(values: Any, *arguments: Any, **options: Any) -> Any:
    """formulaic's C(), with whole numbers' levels named 1 and not 1.0."""
    whole = isinstance(values, pd.Series) and values.dtype == np.float64 and (values % 1 == 0).all()
    return C(values.astype(np.int64) if whole and values.abs().max() < 2**53 else values, *arguments, **options)


def _evaluated(spec: ModelSpec, frame: pd.DataFrame, argument: str) -> tuple[Design, ModelSpec]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():  # a term that is not finite is refused later
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = spec.get_model_matrix(frame, context={"C": _categorical})
    except DataMismatchWarning as error:
        factors = listing(factor.expr for factor in spec.factor_contrasts if factor.expr not in frame)
        unseen = re.sub(r"np\.\w+\((.*?)\)", r"\1", str(error).partition("{")[2].rpartition("}")[0])
        raise InputError(f"The new rows have levels of {factors} that the regression has not seen: {unseen}.") from None
    except FormulaicError as error:
        raise InputError(f"{word(argument)} cannot be evaluated: {error}") from error
    learnt = matrix.model_spec
    terms = [str(term) if term.degree else "" for term, columns in learnt.term_indices.items() for _ in columns]
    return Design(np.array(matrix, np.float64), list(learnt.column_names), terms), learnt

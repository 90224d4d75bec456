"""Whether the interactions rest on the factors' scale.

Bending a factor, and its curves the other way, turns parallel lines into an interaction. The regression takes the
scale on which the factor is normal given the covariates. With straight curves it is the scale on which the markers'
links are parallel, as in lcmm.
"""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from fsdam.model.options import FactorOptions
from fsdam.support.messages import DataWarning

from .estimates import parts_of
from .fitting import Formulas, Regression, fit


class Scales(NamedTuple):
    tests: pd.DataFrame  # term, component, estimate, p_value, straight_estimate, straight_p_value
    gain: float  # the penalised log-likelihood with curves, less that with straight ones


def in_doubt(found: Regression) -> bool:
    """Whether there is an interaction, and a curve that was free to bend."""
    options = found.refitted.options
    assert isinstance(options, FactorOptions)
    return options.flexibilities[0] > 0 and any(len(parts_of(term)) > 1 for term in found.estimates.terms)


def compare(found: Regression, data: Any, formulas: Formulas, weights: Any) -> Scales | None:
    """Runs the same regression with straight curves, if it is `in_doubt`."""
    if not in_doubt(found):
        return None
    model, options = found.refitted, found.refitted.options
    assert isinstance(options, FactorOptions)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the first fit gave them
        options = replace(options, flexibility=(0, options.flexibilities[1]))
        straight = fit(replace(model, options=options), data, formulas, weights, found.level)
    other = _interactions(straight)[["estimate", "p_value"]].add_prefix("straight_")
    cells = model.rows.effective * len(model.columns.kept)
    gain = cells * (straight.refitted.report.loss[0] - model.report.loss[0])
    return Scales(_interactions(found).join(other), float(gain))


def _interactions(found: Regression) -> pd.DataFrame:
    """Each one's test on each factor, and its coefficient if it has only one."""
    tests, terms = found.terms, found.estimates.terms * len(found.agreement)
    tests = tests[(tests.component != "all") & (tests.term.map(parts_of).map(len) > 1)]
    single = found.coefficients.assign(term=terms).drop_duplicates(["term", "component"], keep=False)
    joined = tests.merge(single[["term", "component", "estimate"]], "left", ["term", "component"])
    return joined[["term", "component", "estimate", "p_value"]]

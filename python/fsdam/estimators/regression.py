"""The regression of a model's factors, as Python's users call it."""

from copy import copy
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import pandas as pd

from fsdam.model.fitted import model_of
from fsdam.regression import estimates, fitting, forecasting, formulas, scales
from fsdam.report.regression import RegressionPage
from fsdam.support import checks
from fsdam.support.messages import word
from fsdam.tables import filling
from fsdam.tables.table import frame_names

from .factors import MonotoneFactors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Regression(RegressionPage):
    """What `regress` found. It holds participants' data: keep it with pickle, and share only its `model`.

    Attributes
    ----------
    coefficients : for each `component` and `term`, the `estimate` in standard deviations of the factor, its
        `std_error`, `df` and `p_value`, and the interval from `lower` to `upper`.
    terms : an F test that all of a term's coefficients are 0, on each factor and on "all" together.
    covariance : of the coefficients, in their order.
    scores, standard_errors : each row's factors, given its markers, its covariates and its subject's other rows.
        They are drawn towards the regression, so do not test them.
    variances : of the subjects' intercepts and slopes, of the rows within subjects, and of adjusted groups.
    agreement : each factor's Spearman correlation with the given model's own component.
    model : the `MonotoneFactors` whose links and curves were refitted with the regression.
    converged : whether the fit ended before `max_iter`.
    """

    data: Any
    fixed: formulas.Recipe
    random: formulas.Recipe | None
    designs: fitting.Formulas
    weights: Any

    @property
    def model(self) -> MonotoneFactors:
        return MonotoneFactors(**self.refitted.options.parameters())._adopt(self.refitted)

    @property
    def covariance(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_frame(self.coefficients[["component", "term"]])
        return pd.DataFrame(self.estimates.covariance.reshape(len(index), -1), index, index)

    def predict(self, new: Any = None, level: float | None = None) -> pd.DataFrame:
        """The factors' means at the covariates of `new`: a row for each `row` and `component`, with its interval.

        If `new` has the subjects' column, a subject whom the regression has seen gets their own line.
        """
        new = self.data if new is None else new
        fixed, own = self.fixed.design(new), self.estimates.subject in (frame_names(new) or ())
        random = self.random.design(new) if own and self.random else None
        found = estimates.predict(self.estimates, new, fixed, random, self.level if level is None else level)
        return found.assign(row=new.index[found.row]) if isinstance(new, pd.DataFrame) else found

    def impute(self) -> Any:
        """A copy of X with its unknown cells predicted. A row with no marker measured is a forecast of that visit."""
        return filling.completed(self.data, *forecasting.impute(self.refitted, self.data, self.beliefs))

    def summary(self) -> RegressionPage:
        """A page: the answer, the coefficients, the tests and the variances.

        A formula with an interaction is fitted again with straight curves, and the page's `scales` has both answers.
        """
        own = {field.name: getattr(self, field.name) for field in fields(fitting.Regression)}
        return RegressionPage(**own, scales=scales.compare(self, self.data, self.designs, self.weights))

    def plot(self, along: str | None = None, by: str | None = None, **labels: Any) -> Axes | Figure:
        """The coefficients; or each factor's trajectory `along` a covariate, for each level of another."""
        from fsdam import figures
        from fsdam.plots import regression as plots

        if along is None and by is None:
            return plots.coefficients(figures.coefficients(self.estimates, self.level), **labels)
        frame = formulas.frame_of(self.data, list(self.fixed.levels), self.fixed.levels)

        def design_at(rows: Any, chosen: dict[str, Any]) -> Any:
            grid = frame.iloc[rows].reset_index(drop=True)
            return self.fixed.of_frame(
                grid.assign(**{name: frame[name].array[at] for name, at in chosen.items()})
            ).values

        rows = figures.StudyRows(self.data, list(frame), self.scores.to_numpy(), self.beliefs)
        return plots.trajectories(
            figures.trajectories(self.estimates, self.level, rows, along, by, design_at), **labels
        )


def regress(
    model: Any,
    X: Any,
    formula: str,
    subject: str | None = None,
    random: str | None = None,
    sample_weight: Any = None,
    level: float = 0.95,
) -> Regression:
    """Regress a model's factors on covariates, in one model with the markers that measure them.

    The markers, their plan, the `adjust` columns and the factors' number and orientation come from `model`. The links
    and curves are refitted. Adjusted groups, such as plates, have random effects. Standard errors are robust, and
    include what is uncertain of the links, the curves and the plates.

    Parameters
    ----------
    model : a fitted `FSDAM` or `MonotoneFactors`
    X : data frame
        The model's markers and `adjust` columns, and the columns that the other arguments name.
    formula : str
        The fixed effects, as formulaic reads them: "arm * day", "C(site) + bs(day, df=4)".
    subject : str
        The column that names each row's subject, who then has a random intercept.
    random : str
        A formula of the subjects' random slopes, such as "day".
    sample_weight : (n,)
        Sampling weights, the same in all of a subject's rows.
    level : float
        Of the intervals.
    """
    if not isinstance(subject, str | None):
        raise checks.refuse("subject", f"the name of a column of {word('X')}", subject)
    own, (fixed, recipe) = model_of(model), formulas.learn(formula, X, "formula")
    slopes, of_slopes = (
        (None, None) if subject is None and random is None else formulas.learn(random or "1", X, "random")
    )
    designs = fitting.Formulas(fixed, slopes, subject, list(recipe.levels))
    found = fitting.fit(own, X, designs, sample_weight, level)
    if isinstance(X, pd.DataFrame):
        X = X.copy()
        found.scores.index = found.standard_errors.index = X.index
    return Regression(
        **vars(found), data=X, fixed=recipe, random=of_slopes, designs=designs, weights=copy(sample_weight)
    )

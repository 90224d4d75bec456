"""What the transformers share."""

import copy
import os
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fsdam.model import fitting, state
from fsdam.model.fitted import Model
from fsdam.model.options import Options
from fsdam.model.uses import calibrating, imputing
from fsdam.report.frames import diagnose, effects_frame, plan_frame
from fsdam.support.messages import InputError
from fsdam.tables import filling, frames

if TYPE_CHECKING:
    import pandas as pd

    from fsdam.report.summary import Summary
    from fsdam.resampling.bootstrap import Bootstrap


class Base(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Components of a table, by any of the methods. docs/python.md lists the fitted attributes."""

    _kind: ClassVar[type[Options]]
    device: str

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X (n, p); NaN marks a missing cell. Weights are relative; y is ignored."""
        return self._adopt(fitting.fit(self._options(), X, sample_weight))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, and then `transform` of the same rows without scoring them twice."""
        model, scores = fitting.fit_and_score(self._options(), X, sample_weight)
        self._adopt(model)
        return scores

    def transform(self, X: Any) -> Any:
        """The rows' scores, (n, m). A row with nothing observed gets NaN."""
        model = self._model()
        return model.transform(model.read(X))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Rows in the original units, (n, p), from their first j scores, (n, j), by stage j's decoder."""
        model = self._model()
        return model.reconstruct(model.read_scores(X))

    def normal_scores(self, X: Any) -> Any:
        """The rows' scores under the training rows' rank-based inverse normal transform, (n, m)."""
        scores = self.transform(X)
        return self._as_scores(self._model().normal(np.asarray(scores)), scores)

    def standard_errors(self, X: Any) -> Any:
        """Of the rows' scores, (n, m).

        For `MonotoneFactors`, the posterior standard deviation. Otherwise what a row's gaps and limits leave
        uncertain, which is 0 if all of its cells were measured.
        """
        model = self._model()
        found = model.read(X)
        errors = model.standard_errors(found)
        plain = isinstance(self.transform(found.take(slice(0))), np.ndarray)
        return errors if plain else self._as_scores(errors, self.transform(X))

    def impute(self, X: Any, n_draws: int | None = None, random_state: Any = None, given: Any = None) -> Any:
        """A copy of X with its gaps, codes and declared censored cells predicted; everything else is untouched.

        With `n_draws`, a list of so many copies for multiple imputation. The draws are conditional on the columns of X
        that are named in `given`: by default all that are usable, and with [] none.
        """
        model = self._model()
        found = model.read(X)
        replaced = imputing.replaced_cells(found)
        if n_draws is None:
            if given is not None:
                raise InputError("`given` is for multiple imputation. Give `n_draws` too.")
            return filling.completed(X, found, imputing.impute(model, found), replaced)
        draws = imputing.draws(model, X, found, n_draws, random_state, given)
        return [filling.completed(X, found, draw, replaced) for draw in draws]

    def diagnose(self, X: Any, cells: bool = False) -> pd.DataFrame:
        """A row for each of X's, or with `cells` for each suspect cell. The fit has removed none of them.

        A row has its numbers of cells that are `measured`, `censored` and `missing`; its suspect ones, `wild`, with
        the names of the `wild_markers`; its `distance`, the root mean square of its residuals over their markers'
        noise; whether it is `outlying`, in that or by being far out in most markers; and its `worst` marker.

        A cell is suspect if it is a code, or far out in its marker and far from what the rest of its row predicts. It
        has its `row`, `marker`, `value`, `expected` value and the `reason`.
        """
        return diagnose(self._model(), X, cells)

    def calibrate(self, X: Any, sample_weight: Any = None, reference: Any = None, by: Any = None) -> Self:
        """A copy of the model that also knows X's new plates, and scores the old ones as before.

        If some samples were run again, `reference` has their earlier rows, and the column `by` names the samples in
        both tables. Otherwise a new plate's rows are taken to be like the training rows, given the `preserve` columns.
        """
        return copy.copy(self)._adopt(calibrating.calibrate(self._model(), X, sample_weight, reference, by))

    def score(self, X: Any, y: Any = None) -> float:
        """How well each cell of new rows is predicted from the rest of its row; higher is better, and y is ignored.

        It is the share of the variance of X's ranks that is predicted, less 0.1 / p for each component.
        """
        from fsdam.resampling.masking.score import score

        model = self._model()
        return score(model, model.read(X))

    def summary(self, bootstrap: Bootstrap | None = None) -> Summary:
        """Data frames of the components, variables and correlations; with intervals, given a bootstrap."""
        from fsdam.report.summary import summarise

        return summarise(self._model(), bootstrap)

    def save(self, path: str | os.PathLike[str], include_groups: bool = False) -> None:
        """Write the model, without any training row, for `fsdam.load` or R's `fsdam_load()`.

        A model that is adjusted for groups of a few rows, such as participants, holds their means. It is saved only
        with `include_groups`.
        """
        state.save(self._model(), path, include_groups)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """C1, C2, ..."""
        model = self._model()
        if input_features is not None:
            covariates = {term.name for term in model.columns.terms}
            input_features = [name for name in input_features if name not in covariates]
            if len(input_features) != self.n_features_in_:
                raise InputError(
                    f"input_features should have length equal to number of features ({self.n_features_in_})."
                )
            if model.columns.named and not model.columns.numbered and tuple(input_features) != model.columns.names:
                raise InputError("input_features is not equal to feature_names_in_.")
        return np.array(model.component_names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._kind.takes_cells
        return tags

    def _as_scores(self, values: np.ndarray, scores: Any) -> Any:
        """`values` in the container that `set_output` gave `scores`."""
        return values if isinstance(scores, np.ndarray) else frames.with_columns(scores, dict(enumerate(values.T)))

    def _options(self) -> Options:
        return self._kind(**self.get_params())

    def _model(self) -> Model:
        """The fitted model, on whichever device is set now."""
        check_is_fitted(self, "mse_")
        return self._fitted.on(self.device)

    def _adopt(self, model: Model) -> Self:
        report = model.report
        self._fitted = model
        self.n_components_ = model.n_components
        self.n_features_in_ = len(model.columns.names)
        if model.columns.named:
            self.feature_names_in_ = np.array(model.columns.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self.transformations_ = np.array(model.transformations, dtype=object)
        self.plan_, self.effects_ = plan_frame(model), effects_frame(model)
        self.mse_ = report.mse[1:].copy()
        self.pca_mse_ = report.pca_mse[1:].copy()
        self.loss_ = report.loss.copy()
        self.explained_variance_ratio_ = model.explained_ratio
        self.correlations_ = report.correlations.T.copy()
        self.history_ = [records[~np.isnan(records)] for records in report.history]
        self.n_iter_ = int(report.iterations.max())
        return self

"""From a fitted model, a table and a study's design to a regression of the factors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from fsdam.engine.factors.method import Joint, finished
from fsdam.engine.gaussian.effects import Role
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.observation.method import Remark
from fsdam.engine.regression.method import Regression as Found
from fsdam.engine.regression.method import regress
from fsdam.engine.regression.posteriors import Posteriors, posteriors
from fsdam.engine.regression.reporting import Target
from fsdam.model import costs
from fsdam.model.fitted import Model
from fsdam.model.fitting import checked_spectrum, model_of_fit
from fsdam.model.methods import method_of
from fsdam.model.observing import Planned, cells_of, prepare_members, read_again, roles_of
from fsdam.model.options import FactorOptions, ObservedOptions
from fsdam.model.remarks import warn_of_fit
from fsdam.plan import reading
from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, listing, warn, word
from fsdam.support.resources import on_device, progress, require_memory

from . import variances
from .design import Design, formula_columns, references
from .estimates import Estimates, coefficient_table, term_table
from .forecasting import Beliefs
from .study import Study, study_of

MATCHED = 0.7  # a factor's Spearman correlation with the component that it stands for


@dataclass(frozen=True, repr=False)
class Regression:
    """The fields that both languages show. `fsdam.regress` describes them."""

    coefficients: pd.DataFrame
    terms: pd.DataFrame
    scores: pd.DataFrame
    standard_errors: pd.DataFrame
    variances: pd.DataFrame
    agreement: pd.Series
    level: float
    converged: bool
    description: list[str]
    estimates: Estimates
    beliefs: Beliefs
    refitted: Model


class Formulas(NamedTuple):
    fixed: Design
    random: Design | None  # with its intercept, if there are subjects
    subject: str | None
    variables: Sequence[str]  # the columns that `fixed` is made of


def fit(model: Model, data: Any, formulas: Formulas, weights: Any = None, level: float = 0.95) -> Regression:
    level, options = checks.fraction("level", level), _options(model, formulas)
    if model.rows.weighted and weights is None:
        raise InputError(f"The model was fitted with weights. Give these rows' {word('sample_weight')} here.")
    if both := [name for name in formulas.variables if name in model.columns.names]:
        raise InputError(f"The formula has the model's own markers, {listing(both)}, which cannot explain themselves.")
    planned = read_again(options, data, weights, model.columns, model.plan)
    reading.warn_of_codes(planned.training.table, model.columns.names)
    study = study_of(planned.training, data, formulas.fixed, formulas.random, formulas.subject)
    planned = Planned(study.training, planned.plan)
    (n, p), m, columns = study.training.values.shape, options.n_components, study.training.columns
    require_memory(costs.fit_bytes(options, n, p), f"A regression of {n:,} rows and {p:,} markers", "Use fewer rows.")

    def estimate(device: torch.device) -> tuple[Model, list[Remark], Found, Posteriors]:
        terms = study.terms(study.training.rows, device)
        # The markers' own plate effects are estimated beside the formula's terms, so that they take nothing from those.
        cells, roles = planned.cells(), roles_of(columns.terms)
        if cells.covariates is not None:
            cells = cells._replace(covariates=torch.cat([cells.covariates, terms.x.cpu()[None]], 2))
            roles += (Role(0, preserved=True),) * terms.x.shape[1]
        prepared = prepare_members(options, roles, cells, study.training.weights[None], device)
        pca, method = checked_spectrum(options, prepared.sample).errors, method_of(options, planned)
        assert isinstance(method, Joint)
        target = _target(model, options, columns.kept, device)
        found = regress(prepared, method, terms, target, tensor(study.fixed.mixing, device), lambda: tick(0))
        variances.require_told_apart(study, found)
        fitted = finished(prepared, *found.standardised())
        refitted = model_of_fit(options, planned, fitted, pca)

        everyone = study.terms(study.order, device)
        cells = cells_of(study.training.table.take(study.order), columns, planned.plan).rows(slice(None), device)
        posterior = posteriors(found, prepared.observer.read(cells), everyone)
        return refitted, fitted.remarks, *combine(lambda part: part.cpu(), (found, posterior))

    with computing(n * p, gradients=True), progress(1, "regression", options.verbose) as tick:
        seconds = 4 * m * costs.cpu_seconds(options, n, p)
        refitted, remarks, found, posterior = on_device(options.device, n, seconds, estimate)

    # Back to the table's order of rows, and to the formulas' own columns.
    back, names, k = np.argsort(study.order), refitted.component_names, len(formulas.fixed.names)
    scores, errors, mean, covariance = (part[0].numpy()[back] for part in posterior[:4])
    mixing, time = study.random.mixing, np.zeros(len(scores))
    if formulas.random is not None and len(mixing) > 1:
        time = formulas.random.values[:, 1] / formulas.random.values[:, 1].std()
    estimates = Estimates(
        formulas.fixed.names,
        formulas.fixed.terms,
        study.fixed.mixing[:, 0],
        references(formulas.fixed, formula_columns(data, formulas.variables)),
        found.estimates.numpy().reshape(m, k),
        found.errors.covariance.numpy().reshape(m, k, m, k),
        found.errors.df.numpy().reshape(m, k),
        formulas.subject if len(mixing) else None,
        study.labels if len(mixing) else [],
        posterior.effects.numpy() @ mixing.T,
        mixing @ posterior.effect_covariances.numpy() @ mixing.T,
    )
    agreement = pd.Series(_agreement(model, data, study, scores), pd.Index(names, name="component"), name="agreement")
    _warn(refitted, remarks, agreement)
    return Regression(
        coefficient_table(estimates, level),
        term_table(estimates),
        pd.DataFrame(scores, columns=names),
        pd.DataFrame(errors, columns=names),
        variances.table(study, found, formulas.random),
        agreement,
        level,
        bool(refitted.report.converged.all()),
        study.description() + _unadjusted(model, options),
        estimates,
        Beliefs(mean, covariance, study.subjects, time, np.isin(np.arange(len(scores)), study.training.positions)),
        refitted,
    )


def _options(model: Model, formulas: Formulas) -> FactorOptions:
    """The joint model's, with the fit's own plan and number of components. A column is adjusted for only once."""
    own = model.options
    if not isinstance(own, ObservedOptions):
        raise InputError(
            f"{word('regress')} needs a fit that has a plan for its markers, and the published method has none. "
            f"Use {word('FSDAM')} with its defaults, or {word('MonotoneFactors')}."
        )
    if not isinstance(own, FactorOptions):
        shared = ("transformation", "lower", "upper", "device", "random_state", "verbose")
        own = FactorOptions(**{name: getattr(own, name) for name in shared})
    named = (*formulas.variables, formulas.subject)
    adjust = [term.name for term in model.columns.terms if not term.preserved and term.name not in named]
    if len(model.columns.kept) == 1:  # a lone marker's curve could only undo its link
        own = replace(own, flexibility=(0, own.flexibilities[1]))
    return replace(own, n_components=model.n_leading, adjust=adjust, preserve=None)


def _unadjusted(model: Model, options: FactorOptions) -> list[str]:
    adjusted = options.parameters()["adjust"] or ()
    names = [term.name for term in model.columns.terms if not term.preserved and term.name not in adjusted]
    return [f"The regression names {listing(names)}, so the markers are not adjusted for it first."] * bool(names)


def _target(model: Model, options: FactorOptions, kept: np.ndarray, device: torch.device) -> Target:
    """The model's own loadings, or else the markers' correlations with its components."""
    structure = model.structure()
    loadings = model.report.correlations[: options.n_components].T if structure is None else structure.loadings
    return Target(tensor(np.nan_to_num(loadings[kept]), device)[None], options.rotation == "oblimin")


def _agreement(model: Model, data: Any, study: Study, scores: np.ndarray) -> np.ndarray:
    """Over at most some thousands of measured rows. A plate that the model has not seen is not adjusted for."""
    rows = study.training.positions[:: -(-len(study.training.values) // 5000)]
    own = model.transform(model.read(data, new_levels=True, quiet=True).take(rows))[:, : scores.shape[1]]
    return pd.DataFrame(own).rank().corrwith(pd.DataFrame(scores[rows]).rank()).to_numpy()


def _warn(refitted: Model, remarks: list[Remark], agreement: pd.Series) -> None:
    if len(refitted.columns.kept) == 1:  # which is its own factor
        remarks = []
    spare = [remark for remark in remarks if remark.kind == "unshared"]
    unmatched = set(agreement.index[~(agreement > MATCHED)])
    unmatched |= {refitted.component_names[j] for remark in spare for j in remark.components}
    if unmatched:
        warn(
            f"No factor that the markers share matches {listing(sorted(unmatched))}, so those coefficients say little "
            "of the model's own components. Fit fewer components, and analyse a marker that stands alone by itself.",
            DataWarning,
        )
    warn_of_fit(refitted, [remark for remark in remarks if remark not in spare])

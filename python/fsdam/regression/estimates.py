"""What a regression estimated, and the tests, intervals and predictions that follow from it."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from fsdam.model.fitted import component_names
from fsdam.support import checks
from fsdam.support.messages import Notice, abridged, position, shown, warn
from fsdam.tables.labels import key, label_keys
from fsdam.tables.table import read_columns

from .design import Design, require_finite


class Estimates(NamedTuple):
    """For k columns of the formula, r of the random part, and m factors."""

    names: list[str]
    terms: list[str]
    constant: np.ndarray  # (k,): the combination of the columns that is 1
    references: list[str]  # where each column's term is 0, in words
    coefficients: np.ndarray  # (m, k)
    covariance: np.ndarray  # (m, k, m, k)
    df: np.ndarray  # (m, k)
    subject: str | None  # the column
    subjects: list[str]
    effects: np.ndarray  # (subjects, m, r): each one's own intercepts and slopes, less the average
    effect_covariances: np.ndarray  # (subjects, m, r, r)

    @property
    def components(self) -> list[str]:
        return component_names(len(self.coefficients))


def parts_of(term: str) -> set[str]:
    """Of "arm:ns(day, 3)", its two covariates. A colon in brackets or backticks, or R's double one, parts nothing."""
    return set(re.split(r"(?<!:):(?!:)(?![^(]*\))(?=(?:[^`]*`[^`]*`)*[^`]*$)", term))


def coefficient_table(found: Estimates, level: float) -> pd.DataFrame:
    (m, k), estimate, df = found.coefficients.shape, found.coefficients.ravel(), found.df.ravel()
    error = np.sqrt(found.covariance.reshape(m * k, m * k).diagonal())
    labels = {"component": np.repeat(found.components, k), "term": found.names * m}
    test = {
        "estimate": estimate,
        "std_error": error,
        "df": df,
        "p_value": 2 * special.stdtr(df, -abs(estimate) / error),
    }
    return pd.DataFrame(labels | test | _interval(estimate, error, df, level))


def _interval(estimate: np.ndarray, error: np.ndarray, df: np.ndarray, level: float) -> dict[str, np.ndarray]:
    half = special.stdtrit(df, (1 + checks.fraction("level", level)) / 2) * error
    return {"lower": estimate - half, "upper": estimate + half}


def term_table(found: Estimates) -> pd.DataFrame:
    """Wald tests that all of a term's coefficients are 0, on each factor and on all together.

    The covariance of the q coefficients is itself estimated, with about d degrees of freedom. As for Hotelling's T^2,
    F = Wald (d - q + 1) / (d q), on q and d - q + 1.
    """
    m, rows = len(found.coefficients), []
    factors = dict(zip(found.components, np.eye(m, dtype=bool), strict=True)) | (
        {"all": np.ones(m, bool)} if m > 1 else {}
    )
    for term in dict.fromkeys(filter(None, found.terms)):
        columns = np.array(found.terms) == term
        # Without an intercept, a factor has a column for every level, and the test is that they are equal.
        holds_constant = np.abs(found.constant[~columns]).sum() < 1e-8 and columns.sum() > 1
        differences = linalg.null_space(found.constant[None, columns]).T if holds_constant else np.eye(columns.sum())
        for component, chosen in factors.items():
            own, contrasts = chosen[:, None] & columns, np.kron(np.eye(chosen.sum()), differences)
            estimate, q = contrasts @ found.coefficients[own], len(contrasts)
            covariance = contrasts @ found.covariance[own][:, own] @ contrasts.T
            wald = estimate @ np.linalg.pinv(covariance, hermitian=True) @ estimate
            d = 1 / np.mean(1 / found.df[own])
            left = d - q + 1 if d >= q else np.nan
            f = wald * left / (d * q)
            rows.append((term, component, f, q, left, special.fdtrc(q, left, f)))
    return pd.DataFrame(rows, columns=["term", "component", "statistic", "df", "residual_df", "p_value"])


class Means(NamedTuple):
    """Of the factors, each (n, m)."""

    estimate: np.ndarray
    std_error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def means_at(found: Estimates, x: np.ndarray, level: float, own: tuple[np.ndarray, np.ndarray] | None = None) -> Means:
    """At the formula's columns x (n, k), plus subjects' `own` departures with their variances.

    A sum of coefficients has the harmonic mean of their df, weighted by what each adds to its variance.
    """
    covariances = np.einsum("akal->akl", found.covariance)
    estimate, variance = x @ found.coefficients.T, (x @ covariances * x).sum(2).T
    parts = np.einsum("akk->ak", covariances)
    df = (x**2 @ parts.T) / (x**2 @ (parts / found.df).T)
    if own is not None:
        estimate, variance = estimate + own[0], variance + own[1]
    return Means(estimate, np.sqrt(variance), **_interval(estimate, np.sqrt(variance), df, level))


def predict(found: Estimates, data: Any, fixed: Design, random: Design | None, level: float) -> pd.DataFrame:
    """A row for each of the new rows and each factor. With `random`, `data` has the subjects' column."""
    require_finite(fixed)
    own = None
    if found.subject is not None and random is not None:
        require_finite(random)
        own = _departures(found, label_keys(*read_columns(data, [found.subject], "")[found.subject]), random.values)
    means, (n, m) = means_at(found, fixed.values, level, own), (len(fixed.values), len(found.coefficients))
    labels = {"row": np.tile(np.arange(n) + position(0), m), "component": np.repeat(found.components, n)}
    return pd.DataFrame(labels | {name: values.T.ravel() for name, values in means._asdict().items()})


def _departures(found: Estimates, labels: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = pd.Index([key(each) for each in found.subjects]).get_indexer(labels)
    if strangers := sorted(set(labels[places < 0]) - {""}):
        some = abridged(map(shown, strangers), len(strangers), 10)
        warn(f"The regression has not seen the subjects {some}. They get the mean at their covariates.", Notice)
    slopes = slopes * (places >= 0)[:, None]
    return (
        np.einsum("nar,nr->na", found.effects[places], slopes),
        np.einsum("nars,nr,ns->na", found.effect_covariances[places], slopes, slopes),
    )

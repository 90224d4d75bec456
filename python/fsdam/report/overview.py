"""A fit in a few sentences. It needs no pandas, so R takes it with every fit."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from fsdam.engine.gaussian.em import MOST_ROUNDS, Stop
from fsdam.engine.stepwise.constants import NEAR_TIE
from fsdam.model.fitted import Model
from fsdam.support.messages import abridged, word
from fsdam.tables.covariates import Term

MOST_COMPONENTS = 8  # that are printed
MOST_NAMED = 3  # variables in a sentence


class Overview(NamedTuple):
    answer: list[str]  # what was found, and what qualifies it
    measure: str  # of how far a variable follows a component
    leaders: list[str]  # for each component that is printed, its leading variables
    details: list[str]  # the method and the data


def overview(model: Model) -> Overview:
    measure, strengths = leading_strengths(model)
    names = model.columns.names
    leaders = [", ".join(f"{names[v]} {row[v]:z.2f}" for v in largest(row, MOST_NAMED)) for row in strengths]
    return Overview(_answer(model), measure, leaders, [*describe(model), *_limits(model)])


def leading_strengths(model: Model) -> tuple[str, np.ndarray]:
    """Loadings if the model has them, or else Spearman correlations: (printed components, p), 0 for a constant."""
    structure, count = model.structure(), min(model.n_leading, MOST_COMPONENTS)
    if structure is None:
        return "Spearman", np.nan_to_num(model.report.correlations[:count])
    return "loading", structure.loadings.T[:count]


def largest(values: np.ndarray, most: int) -> list[int]:
    """The positions of the largest in size, none of them 0."""
    return [j for j in np.argsort(-np.abs(values), kind="stable")[:most].tolist() if values[j]]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _noun(model: Model) -> str:
    return "component" if model.structure() is None else "factor"


def _answer(model: Model) -> list[str]:
    k, m, report = model.n_leading, model.n_components, model.report
    noun = _noun(model)
    subject = f"The first {k} of {m:,} {noun}s" if k < m else counted(k, noun)
    ours, linear = (1 - errors[k] / errors[0] for errors in (report.mse, report.pca_mse))
    which = ", on the scale of the markers' links" if noun == "factor" else f" (linear PCA: {linear:.1%})"
    lines = [f"{subject} explain{'s' * (k == 1)} {ours:.1%} of the variance{which}."]
    if k < m:
        lines.append(
            f"No number was given, so this stops before a component under {model.least_leading_share:.1%}. "
            "Cross-validation can choose the number."
        )
    if tied := [model.component_names[j] for j in np.flatnonzero(report.ties[:k] > NEAR_TIE)]:
        lines.append(
            f"Nearly tied with the next-best axis: {abridged(tied, len(tied), MOST_COMPONENTS)}. Other rows could swap "
            "or blend the two; a bootstrap shows how often."
        )
    if k > MOST_COMPONENTS:
        lines.append(f"The first {MOST_COMPONENTS} are shown.")
    return lines


def describe(model: Model) -> list[str]:
    """The method and the data, in a few lines."""
    rows, constant = model.rows, len(model.columns.names) - len(model.columns.kept)
    lines = [
        f"{model.options.title()}: {counted(model.n_components, _noun(model))}",
        f"{rows.total:,} rows, {len(model.columns.names):,} variables" + f" ({constant} constant)" * bool(constant),
    ]
    if rows.incomplete:
        lines[1] += f"; {int(model.report.missing.sum()):,} missing cells in {rows.incomplete:,} rows"
    lines += _cells(model)
    if rows.used < rows.total:
        lines.append(f"{rows.total - rows.used:,} rows with no weight or no data took no part in the fit")
    if rows.weighted:
        lines.append(f"Weighted, with an effective sample size of {rows.effective:,.1f}")
    if not model.report.converged.all():
        lines.append(f"Training was still improving at {word('max_iter')}")
    if model.report.stop[0] == Stop.MOST_ROUNDS:
        lines.append(f"The expected values of the unknown cells were still moving after {MOST_ROUNDS} rounds of EM")
    return lines


def _cells(model: Model) -> list[str]:
    report, lines, names = model.report, _scales(model), model.columns.names
    for counts, what in zip(
        model.plan.counts[2:], ("Beyond the fences, kept with less influence", "Codes, taken as missing"), strict=True
    ):
        if total := int(np.nansum(counts)):
            most = (f"{names[j]} ({counts[j]:,.0f})" for j in largest(counts, MOST_NAMED))
            where = abridged(most, int(np.count_nonzero(counts)), MOST_NAMED)
            lines.append(f"{what}: {counted(total, 'cell')}, in {where}")
    if lines:
        lines.append(f"{word('plan_')} has these decisions for each marker, and {word('diagnose')} lists suspect cells")
    adjusted = [
        f"{_term_name(term)}, {share:.0%} of the variance"
        for term, share in zip(model.columns.terms, np.nanmean(report.covariate_shares, 1), strict=False)
    ]
    if adjusted:
        lines.append(f"Adjusted for {'; '.join(adjusted)}")
    if preserved := [
        term.name + " (as a trend)" * (term.levels is None) for term in model.columns.terms if term.preserved
    ]:
        lines.append(f"Preserving {', '.join(preserved)}")
    return lines


def _term_name(term: Term) -> str:
    return f"{term.name} ({'as a trend' if term.levels is None else f'{len(term.levels):,} groups'})"


def _scales(model: Model) -> list[str]:
    """Such as "Logs: 7 markers. As given: albumin, protime"."""
    titles, groups = {"log": "Logs", "none": "As given", "ordinal": "Ordinal"}, dict[str, list[str]]()
    for name, scale in compress(
        zip(model.columns.names, model.transformations, strict=True), np.isnan(model.columns.constants)
    ):
        groups.setdefault(titles.get(scale, "Shifted logs"), []).append(name)
    parts = (
        f"{title}: {', '.join(names) if len(names) <= MOST_NAMED else f'{len(names):,} markers'}"
        for title, names in sorted(groups.items(), key=lambda group: -len(group[1]))
    )
    return [] if list(groups) == ["As given"] else [". ".join(parts)]


def _limits(model: Model) -> list[str]:
    lines, names, kept = [], model.columns.names, model.columns.kept
    continuous = np.array(model.transformations)[kept] != "ordinal"  # an item's first level is no detection limit
    for end, every in (("floor", model.report.at_floor), ("ceiling", model.report.at_ceiling)):
        shares = every[kept] * continuous
        if count := int(np.count_nonzero(shares)):
            most = [f"{names[kept[j]]} {_percent(shares[j])}" for j in largest(shares, MOST_NAMED)]
            lines.append(f"At a {end}: {_percent(shares.mean())} of cells; {abridged(most, count, MOST_NAMED)}")
    return lines


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"

"""The page that a regression prints."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fsdam.regression.estimates import parts_of
from fsdam.regression.fitting import Regression
from fsdam.regression.scales import Scales, in_doubt
from fsdam.support.messages import abridged, word

from .display import Tables

MOST_FINDINGS = 8
MOST_LEADERS = 4


@dataclass(frozen=True, repr=False)
class RegressionPage(Regression, Tables):
    scales: Scales | None = field(default=None, kw_only=True)  # only a summary has them

    def heading(self) -> list[str]:
        unfinished = f"The fit did not converge. Give {word('regress')} a {word('MonotoneFactors')} with a larger "
        lines = [f"{unfinished}{word('max_iter')}."] * (not self.converged)
        return [*lines, *self._findings(), *self._of_scales(), *self._meanings()]

    def _findings(self) -> list[str]:
        """The clear effects, with the interactions first, since they qualify their parts."""
        if self.terms.empty:
            return ["The formula has no terms, so only variances are estimated."]
        tests = self.terms[self.terms.component != "all"].assign(marginal=self.terms.term.map(self._partners).map(bool))
        clear = tests[tests.p_value < 1 - self.level].sort_values(["marginal", "p_value"])
        lines = [self._finding(*test) for test in clear[["term", "component", "p_value"]].to_numpy()[:MOST_FINDINGS]]
        lines += [f"And {len(clear) - MOST_FINDINGS} more, in `terms`."] * (len(clear) > MOST_FINDINGS)
        others = [term for term in tests.term[~tests.marginal].unique() if term not in set(clear.term)]
        joint = self.terms[self.terms.term.isin(others) & (self.terms.p_value < 1 - self.level)]
        lines += [f"The factors together depend on {row.term}, {_p(row.p_value)}." for row in joint.itertuples()]
        if unclear := [term for term in others if term not in set(joint.term)]:
            some = abridged(unclear, len(unclear), 10)
            lines.append(f"No clear effect of {some}, at the {100 * (1 - self.level):g}% level.")
        return lines

    def _partners(self, term: str) -> list[str]:
        """What a term interacts with. Its own coefficients hold where their columns are 0."""
        own = parts_of(term)
        return sorted({part for other in map(parts_of, set(self.terms.term)) if own < other for part in other - own})

    def _finding(self, term: str, component: str, p_value: float) -> str:
        own = self.coefficients[self.coefficients.component == component][np.array(self.estimates.terms) == term]
        references = dict(zip(self.estimates.terms, self.estimates.references, strict=True))
        places = [references.get(partner) or f"the reference of {partner}" for partner in self._partners(term)]
        where = f" at {' and '.join(places)}" * bool(places)
        if len(own) > 1:
            return f"{component} depends on {term}{where}, {_p(p_value)}."
        name, estimate, error, lower, upper = own[["term", "estimate", "std_error", "lower", "upper"]].iloc[0]
        k = _decimals(error)
        interval = f"{100 * self.level:g}% interval {lower:.{k}f} to {upper:.{k}f}"
        return f"{component}, {name}{where}: {estimate:+.{k}f} SD ({interval}), {_p(p_value)}."

    def _of_scales(self) -> list[str]:
        if self.scales is None:
            line = (
                f"An interaction depends on the factors' scale: {word('summary')} tests it again with straight curves."
            )
            return [line] * in_doubt(self)
        (tests, gain), alpha = self.scales, 1 - self.level
        changed = (tests.p_value < alpha) != (tests.straight_p_value < alpha)
        changed |= (tests.p_value < alpha) & (tests.estimate * tests.straight_estimate < 0)
        if not changed.any():
            return ["The interactions' tests come out the same with straight curves."]
        names = [f"{row.term} on {row.component} ({_p(row.straight_p_value)})" for row in tests[changed].itertuples()]
        return [
            f"The answer depends on the factors' scale. "
            f"Straight curves give another for {abridged(names, len(names), 4)}. "
            f"Their penalised log-likelihood is {abs(gain):,.1f} {'lower' if gain > 0 else 'higher'}."
        ]

    def _meanings(self) -> list[str]:
        structure, names, lines = self.refitted.structure(), self.refitted.columns.names, []
        assert structure is not None
        for component, loadings in zip(self.agreement.index, structure.loadings.T, strict=True):
            sizes = abs(loadings)
            leaders = [j for j in np.argsort(-sizes)[:MOST_LEADERS] if sizes[j] >= sizes.max() / 2]
            listed = ", ".join(f"{'high' if loadings[j] > 0 else 'low'} {names[j]}" for j in leaders)
            lines.append(f"{component} is {listed}.")
        return lines

    def tables(self) -> dict[str, pd.DataFrame]:
        columns = ["component", "term", "estimate", "std_error", "lower", "upper", "df", "p_value"]
        shown = self.coefficients.loc[np.tile(np.array(self.estimates.terms) != "", len(self.agreement)), columns]
        shown = _rounded(shown, columns[2:6], shown.std_error)
        tests = self.terms[self.terms.df > 1].rename(columns={"statistic": "F"})
        variances = self.variances.dropna(axis=1, how="all")
        # A slope's variance is small if its covariate's unit is.
        slopes = variances.variance.where(self.variances.correlation.notna(), 1)
        variances = _rounded(variances, ["variance"], slopes)
        tables = {
            "Coefficients, in standard deviations of the factor": _readable(shown),
            "Tests of several coefficients together": _readable(tests),
            "Variances": variances if variances.term.any() else variances.drop(columns="term"),
        }
        if self.scales is not None:
            both = _rounded(self.scales.tests, ["estimate", "straight_estimate"], abs(self.scales.tests.estimate))
            tables["Interactions, as above and with straight curves"] = _readable(both)
        return {title: table for title, table in tables.items() if len(table)}

    def footing(self) -> list[str]:
        agreements = ", ".join(f"{component} {value:.2f}" for component, value in self.agreement.items())
        reference = "A term that is part of an interaction holds at the others' reference: 0, or the first level."
        return [
            *self.description,
            *[reference] * any(map(self._partners, self.terms.term.unique())),
            f"Rank correlation with the model's own scores: {agreements}.",
            "The fields `coefficients`, `terms` and `variances` hold the full tables.",
        ]


def _p(p_value: float) -> str:
    """With no spaces, at which a line could break."""
    return "p<0.001" if p_value < 0.001 else f"p={p_value:.2g}"


def _decimals(size: float) -> int:
    """Enough for two digits of a number of this size."""
    return max(0, 1 - math.floor(math.log10(size))) if size > 1e-12 else 0


def _rounded(table: pd.DataFrame, columns: list[str], sizes: pd.Series) -> pd.DataFrame:
    """With three decimals, and more in a row whose size needs them: an effect for each day is small."""
    decimals = [max(3, _decimals(size)) for size in sizes]

    def aligned(values: pd.Series) -> list[str]:
        texts = ["" if np.isnan(x) else f"{x: z.{k}f}" for x, k in zip(values, decimals, strict=True)]
        point = max((text.find(".") for text in texts), default=0)
        return [" " * (point - text.find(".")) + text for text in texts]

    return table.assign(**{name: aligned(table[name]) for name in columns})


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """With whole degrees of freedom, and p-values to three decimals."""
    p_values = {
        name: ["" if np.isnan(p) else "<0.001" if p < 0.001 else f" {p:.3f}" for p in column]
        for name, column in table.filter(like="p_value").items()
    }
    return table.assign(**table.filter(like="df").fillna(0).round().astype(int), **p_values)

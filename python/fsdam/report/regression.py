"""The page that a regression prints."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fsdam.regression.fitting import Regression
from fsdam.support.messages import abridged, word

from .display import Tables

MOST_FINDINGS = 8
MOST_LEADERS = 4


@dataclass(frozen=True, repr=False)
class RegressionPage(Regression, Tables):
    def heading(self) -> list[str]:
        unfinished = [f"The fit did not converge. Raise the model's {word('max_iter')}."] * (not self.converged)
        if self.terms.empty:
            return [*unfinished, "The formula has no terms, so only variances are estimated."]
        tests = self._answers()
        clear = tests[tests.p_value < 1 - self.level].sort_values("p_value")
        lines = [self._finding(*test) for test in clear[["term", "component", "p_value"]].to_numpy()[:MOST_FINDINGS]]
        lines += [f"And {len(clear) - MOST_FINDINGS} more, in `terms`."] * (len(clear) > MOST_FINDINGS)
        if unclear := [term for term in tests.term.unique() if term not in set(clear.term)]:
            lines.append(
                f"No clear effect of {abridged(unclear, len(unclear), 10)}, at the {100 * (1 - self.level):g}% level."
            )
        return unfinished + lines

    def _answers(self) -> pd.DataFrame:
        """Each factor's tests of the terms that are in no interaction, since the others depend on the coding."""
        parts = {term: set(term.split(":")) for term in self.terms.term}
        highest = [term for term, own in parts.items() if not any(own < other for other in parts.values())]
        return self.terms[self.terms.term.isin(highest) & (self.terms.component != "all")]

    def _finding(self, term: str, component: str, p_value: float) -> str:
        own = self.coefficients[self.coefficients.component == component][np.array(self.estimates.terms) == term]
        p = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        if len(own) > 1:
            return f"{component} depends on {term}, {p}."
        name, estimate, lower, upper = own[["term", "estimate", "lower", "upper"]].iloc[0]
        return (
            f"{component}, {name}: {estimate:+.3g} SD ({100 * self.level:g}% interval {lower:.3g} to {upper:.3g}), {p}."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        columns = ["component", "term", "estimate", "std_error", "lower", "upper", "df", "p_value"]
        shown = self.coefficients.loc[np.tile(np.array(self.estimates.terms) != "", len(self.agreement)), columns]
        tests = self.terms[self.terms.df > 1].rename(columns={"statistic": "F"})
        variances = self.variances.dropna(axis=1, how="all")
        tables = {
            "Coefficients, in standard deviations of the factor": _readable(shown, "df"),
            "Tests of several coefficients together": _readable(tests, "residual_df"),
            "Variances": variances if variances.term.any() else variances.drop(columns="term"),
        }
        return {title: table for title, table in tables.items() if len(table)}

    def footing(self) -> list[str]:
        structure, names = self.refitted.structure(), self.refitted.columns.names
        assert structure is not None
        lines = []
        for (component, agreement), loadings in zip(self.agreement.items(), structure.loadings.T, strict=True):
            leaders = [
                j for j in np.argsort(-abs(loadings))[:MOST_LEADERS] if abs(loadings[j]) >= abs(loadings).max() / 2
            ]
            listed = ", ".join(f"{'high' if loadings[j] > 0 else 'low'} {names[j]}" for j in leaders)
            lines.append(f"{component} is {listed}. Its agreement with the model's {component} is {agreement:.2f}.")
        return [*lines, *self.description, "The fields `coefficients`, `terms` and `variances` hold the full tables."]


def _readable(table: pd.DataFrame, df: str) -> pd.DataFrame:
    p_values = ["" if np.isnan(p) else "<0.001" if p < 0.001 else f" {p:.3f}" for p in table.p_value]
    return table.assign(**{df: table[df].fillna(0).round().astype(int), "p_value": p_values})

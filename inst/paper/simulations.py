"""Fong and Xu's section 4.1, and the vacuum of their section 2."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from report import Report, panels, recovery
from scipy.stats import wilcoxon

import fsdam
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.observer import Cells
from fsdam.model.observing import read_training
from fsdam.resampling import batches
from fsdam.resampling.refit import Refit, converged

DESIGNS = {"plain": False, "mixed": True}


@dataclass(frozen=True)
class ManySets:
    """Simulated data sets as the members of a batch, each with the seed of its number."""

    refit: Refit

    def __call__(self, numbers: range, device: torch.device) -> batches.Arrays:
        values = np.stack([fsdam.datasets.simulation(random_state=number).data for number in numbers])
        cells, weights = Cells(Intervals.of(torch.from_numpy(values))), np.ones(values.shape[:2])
        fit = self.refit.fit(cells, weights, Starts(0, tuple(numbers)), device)
        return {"converged": converged(fit), "mse": self.refit.mse(fit)[:, 1:]}


def _errors(estimator: Any, n_sets: int) -> np.ndarray:
    options = estimator._options()
    planned = read_training(options, fsdam.datasets.simulation(random_state=0).data, None)
    refit = Refit.of(options, planned, 3)
    return batches.run(ManySets(refit), options, refit.shape, n_sets, None, "data set")["mse"]


def figure_2(report: Report) -> None:
    errors = {name: _errors(report.published(3, constraint=name), report.n_sets) for name in ("clamp", "grid")}
    sets = (fsdam.datasets.simulation(random_state=i).data for i in range(report.n_sets))
    errors["default"] = np.array([report.default(3).fit(data).mse_ for data in sets])
    last = pd.DataFrame({name: mse[:, -1] for name, mse in errors.items()})
    table = pd.DataFrame({"paper": {"clamp": 0.13, "grid": 0.074}, "median": last.median()})
    table["sets below clamp"] = last.lt(last["clamp"], axis=0).sum()
    table["Wilcoxon p against clamp"] = pd.Series(
        {n: wilcoxon(last[n], last["clamp"]).pvalue for n in ("grid", "default")}
    )
    report.table(f"Figure 2: MSE at three components, over {report.n_sets} data sets", table)
    figure, (axes,) = panels(1, 4)
    for ax, (name, mse) in zip(axes, errors.items(), strict=False):
        ax.plot([1, 2, 3], mse.T, color="black", alpha=0.2)
        ax.axhline(0.05, ls="--", color="grey")
        ax.set(title=name, xlabel="Components", ylabel="MSE", xticks=[1, 2, 3], ylim=(0, 0.6))
    axes[3].boxplot(last)
    axes[3].set(xticklabels=list(last), ylabel="MSE at three components")
    report.figure("figure_2", figure)


def figures_3_and_4(report: Report) -> None:
    needed = {"paper": {"PCA": 5.0, "sequential": 4.0, "published": 3.0}}
    recovered, (errors_figure, (error_axes,)), (scores_figure, score_axes) = {}, panels(1, 2), panels(4, 3)
    rows = iter(score_axes)
    for (design, mixed), ax in zip(DESIGNS.items(), error_axes, strict=True):
        data, latents = fsdam.datasets.simulation(mixed=mixed, random_state=1)
        models = {
            "sequential": report.published(6, architecture="sequential").fit(data),
            "published": report.published(6).fit(data),
            "default": report.default(6).fit(data),
        }
        errors = pd.DataFrame(
            {"PCA": models["published"].pca_mse_, **{n: m.mse_ for n, m in models.items()}}, range(1, 7)
        )
        needed[design] = errors[errors <= 0.1].apply(pd.Series.first_valid_index).astype(float).to_dict()
        errors.plot(ax=ax, marker="o", title=design, xlabel="Components", ylabel="MSE")
        for name in ("published", "default"):
            scores = models[name].normal_scores(data)[:, :3]
            order, recovered[design, name] = recovery(latents, scores)
            for panel, latent, j, rho in zip(next(rows), latents, order, recovered[design, name], strict=True):
                panel.plot(latents[latent], scores[:, j], ".")
                panel.set(title=f"{design}, {name}: {rho:.2f}", xlabel=latent, ylabel=f"C{j + 1}, normal scores")
    report.table("Figure 3: components needed for 90% of the variance", pd.DataFrame(needed))
    report.table("Figure 4: |Spearman| of each latent with its component", pd.DataFrame(recovered, latents.columns).T)
    report.figure("figure_3", errors_figure)
    report.figure("figure_4", scores_figure)


def sample_size(report: Report) -> None:
    recovered = {}
    for n in (50, 100, 250):
        data, latents = fsdam.datasets.simulation(n, random_state=1)
        for name, model in (("published", report.published(3)), ("default", report.default(3))):
            recovered[name, n] = recovery(latents, model.fit_transform(data))[1]
    report.table("Sample size: |Spearman| of each latent", pd.DataFrame(recovered, latents.columns).T.sort_index())


def vacuum(report: Report) -> None:
    """Train one component long, with slopes penalised at the rows or on the grid, and look between the rows."""
    data = fsdam.datasets.simulation(100, random_state=1).data
    models = {name: report.published(1, constraint=name) for name in ("observed", "grid")}
    for model in models.values():
        model.set_params(epochs=5 * report.epochs)
    table, (figure, (axes,)) = {}, panels(1, 3)
    for ax, (name, model) in zip(axes, {**models, "default": report.default(1)}.items(), strict=True):
        scores = np.sort(model.fit_transform(data)[:, 0])
        grid = np.linspace(scores[0], scores[-1], 2000)
        curves = model.inverse_transform(grid[:, None]) / data.std().to_numpy()
        rising = curves * getattr(model, "directions_", 1)
        table[name] = {
            "MSE": model.mse_[0],
            "widest gap / range": np.diff(scores).max() / np.ptp(scores),
            "largest fall, in SD": (np.maximum.accumulate(rising) - rising).max(),
        }
        ax.plot(grid, curves - curves.mean(0))
        ax.plot(scores, np.full_like(scores, -3), "|", color="black")
        ax.set(title=name, xlabel="C1", ylabel="Standardised variables")
    report.table(f"The vacuum, after {5 * report.epochs:,} epochs", pd.DataFrame(table).T)
    report.figure("vacuum", figure)

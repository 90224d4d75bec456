"""Takane's three examples, with his numbers of hidden units."""

import numpy as np
import pandas as pd
from report import Report, panels, spearman

import fsdam


def examples(report: Report) -> None:
    cases = {
        "helix": (fsdam.datasets.helix(), 6),
        "Guttman scale": (fsdam.datasets.guttman(), 10),
        "cylinders": (fsdam.datasets.cylinders(random_state=1), 18),
    }
    table, (figure, (axes,)) = {}, panels(1, 3)
    for ax, (name, ((data, latents), k)) in zip(axes, cases.items(), strict=True):
        m = latents.shape[1]
        model = fsdam.NonlinearPCA(m, hidden_units=k, random_state=1, verbose=False).fit(data)
        scores = model.transform(data)
        design = np.c_[np.ones(len(scores)), scores]
        aligned = design @ np.linalg.lstsq(design, latents, rcond=None)[0]
        table[name] = {
            "MSE": model.mse_[-1],
            "Spearman after a linear map": np.diag(spearman(aligned, latents)).mean(),
            "FSDAM's MSE": report.default(m).fit(data).mse_[-1],
            "PCA's MSE": model.pca_mse_[-1],
        }
        if m == 1:
            ax.plot(latents, scores, "o-")
            ax.set(title=name, xlabel=latents.columns[0], ylabel="C1")
        else:
            ax.plot(*latents.to_numpy().T, "o", mfc="none", color="grey")
            ax.plot(*aligned.T, "+")
            ax.set(title=name, xlabel="a'", ylabel="b'")
    report.table("Takane's examples (paper: almost perfect; 0.9833 for the cylinders)", pd.DataFrame(table).T)
    report.figure("takane", figure)

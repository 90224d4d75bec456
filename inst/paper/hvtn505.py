"""Fong and Xu's section 4.3: Figure 6 and Table 2."""

from pathlib import Path

import numpy as np
import pandas as pd
from report import Report, panels, spearman
from scipy.stats import norm, rankdata
from sklearn.decomposition import PCA, KernelPCA

TABLE_2 = [
    [0.4, -0.1, 0.9, -0.3],
    [0.8, 0.1, 0.0, -0.3],
    [0.9, 0.0, 0.0, -0.1],
    [0.8, 0.0, 0.1, 0.2],
    [0.7, -0.2, 0.2, 0.6],
    [0.7, -0.1, -0.2, -0.3],
    [0.6, 0.4, -0.1, -0.1],
    [0.4, 0.8, 0.0, 0.1],
]


def figure_6_and_table_2(report: Report, path: Path) -> None:
    data = pd.read_csv(path).select_dtypes("number")
    data = (data - data.mean()) / data.std()
    models = {
        "sequential": report.published(8, architecture="sequential").fit(data),
        "published": report.published(8).fit(data),
        "published, seed 2": report.published(8, random_state=2).fit(data),
        "default": report.default(8).fit(data),
    }
    errors = pd.DataFrame({"PCA": models["published"].pca_mse_, **{n: m.mse_ for n, m in models.items()}}, range(1, 9))
    report.table("Figure 6a: MSE by number of components (paper: FS-DAM about 0.01 at five)", errors.round(4).T)

    firsts = {name: models[name].transform(data)[:, 0] for name in ("published", "default")}
    firsts["kernel PCA"] = KernelPCA(1, kernel="rbf").fit_transform(data)[:, 0]
    linear = PCA(1).fit_transform(data)
    agreement = np.abs(spearman(linear, pd.DataFrame(firsts)))
    report.table("Figure 6b: |Spearman| of the first component with PCA's", pd.DataFrame(agreement, [""], list(firsts)))
    figure, (axes,) = panels(1, 4)
    errors.plot(ax=axes[0], marker="o", xlabel="Components", ylabel="MSE")
    for ax, (name, scores) in zip(axes[1:], firsts.items(), strict=True):
        ax.plot(*(norm.ppf(rankdata(values) / (len(data) + 1)) for values in (linear, scores)), ".")
        ax.set(xlabel="PCA, normal scores", ylabel=f"{name}, normal scores")
    report.figure("figure_6", figure)

    tables = {"paper": TABLE_2, **{name: models[name].correlations_[:, :4] for name in ("published", "default")}}
    frames = {name: pd.DataFrame(table, data.columns, ["C1", "C2", "C3", "C4"]) for name, table in tables.items()}
    report.table("Table 2: Spearman correlations", pd.concat(frames, axis=1).round(1) + 0)

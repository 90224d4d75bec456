"""Time every public call through Python and R, and the peers beside them. Run it on an idle Linux machine."""

import argparse
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import limits
import numpy as np
import pandas as pd
import peers
import regression
from cases import LIMIT, PLATES, SIZES, SOME_CELLS, assays

HERE = Path(__file__).parent


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    def number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    print(f"{title}\n{table.to_string(float_format=number, na_rep='')}\n", flush=True)


def timings(*command: object) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(subprocess.check_output(list(map(str, command)), text=True)), index_col=0)


def one_size(name: str, folder: Path, parts: list[str], slow: bool, pcamethods_rscript: str) -> None:
    size = SIZES[name]
    train, unseen = assays(size.n, size.p)
    gappy = np.where(np.random.default_rng(0).random(train.shape) < 0.2, np.nan, train)
    inputs = {"train": train, "unseen": unseen, "gappy": gappy, "plated": assays(size.n, size.p, plate_sd=0.3)[0]}
    for part, values in inputs.items():
        np.ascontiguousarray(values.T).tofile(folder / part)
    if "calls" in parts:
        languages = {
            "Python": timings(sys.executable, HERE / "calls.py", folder, name, int(slow)),
            "R": timings("Rscript", HERE / "calls.R", folder, *size, LIMIT, PLATES, SOME_CELLS, int(slow)),
        }
        show(f"{name}: {size}", pd.concat(languages, axis=1))
    if "peers" in parts:
        show(f"{name}: peers", peers.reductions(train, unseen, folder, slow, pcamethods_rscript))
        show(f"{name}: imputation", peers.imputations(train, gappy))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    every_part = ["calls", "peers", "regression", "widest", "limits"]
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    parser.add_argument("--parts", nargs="*", choices=every_part, default=every_part)
    parser.add_argument("--slow", action="store_true", help="add the slow methods and peers")
    parser.add_argument("--pcamethods-rscript", default="Rscript", help="an Rscript that has pcaMethods")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in arguments.sizes:
            one_size(chosen, Path(scratch), arguments.parts, arguments.slow, arguments.pcamethods_rscript)
        if "regression" in arguments.parts:
            show("The regression", regression.timings(Path(scratch)))
        if "widest" in arguments.parts:
            show("The widest tables", limits.widest(Path(scratch)))
    if "limits" in arguments.parts:
        show("Ratios", limits.ratios())

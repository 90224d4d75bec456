"""Rerun the tables and figures of Fong and Xu (2021) and Takane (1995)."""

import argparse
from pathlib import Path

import hvtn505
import simulations
import takane
from report import Report

SETTINGS = {"quick": {"epochs": 200, "n_sets": 6}, "full": {"epochs": 10_000, "n_sets": 100}}


def reproduce(folder: Path, setting: str, trial: Path | None) -> Report:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.txt").write_text("")
    report = Report(folder, SETTINGS[setting]["epochs"], SETTINGS[setting]["n_sets"])
    takane.examples(report)
    if trial is not None:
        hvtn505.figure_6_and_table_2(report, trial)
    for part in (simulations.figures_3_and_4, simulations.sample_size, simulations.vacuum, simulations.figure_2):
        part(report)
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setting", choices=SETTINGS, default="quick", help="quick undertrains the published recipe")
    parser.add_argument("--hvtn505", type=Path, help="a CSV file of FSDAM::hvtn505tier1, for Figure 6 and Table 2")
    parser.add_argument("--out", type=Path, default=Path("out/paper"))
    arguments = parser.parse_args()
    if arguments.hvtn505 is not None and not arguments.hvtn505.is_file():
        parser.error(f"{arguments.hvtn505} is not a file")
    reproduce(arguments.out, arguments.setting, arguments.hvtn505)
    print(f"The tables and figures are in {arguments.out}")

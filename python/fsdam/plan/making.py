"""Taking the decisions that the user left open, in turn, from each marker's own cells and their weights."""

import numpy as np

from fsdam.tables.table import Table

from . import codes, ends, fences, ranges, scales
from .entries import Request
from .evidence import Evidence
from .plan import Plan, open_ends


def make_plan(table: Table, weights: np.ndarray, request: Request) -> Plan:
    every = Evidence.of(table, weights, request.limits)
    found, caps = codes.decide(every, request)
    evidence = every.without(found)
    limits, ties = ends.decide(evidence, request, caps)
    chosen = scales.decide(evidence, request, limits, ties)
    # Under a plain log, 0 is a floor: less than anything that was measured.
    ties[0] = np.where(chosen.logged & (chosen.shift == 0), np.maximum(ties[0], 0), ties[0])
    measured = ends.measured(evidence.cells, limits, ties)
    chosen, placed, width = fences.decide(evidence, request, measured, chosen)
    nearest = ends.nearest(evidence, measured, chosen, ties)
    evidence = evidence.with_limits(nearest)

    censored, shares = ends.tally(evidence, measured, request)
    fitted, imputed = ranges.possible(evidence, request, measured, chosen, limits, ties)
    return Plan(
        scales=chosen,
        limits=limits,
        ties=ties,
        fences=placed,
        codes=codes.as_table(found, len(width)),
        levels=ranges.levels(evidence, request, chosen, placed),
        nearest=nearest,
        width=width,
        followed=ranges.measured_range(measured),
        usual=fences.usual(measured, chosen, placed),
        plausible=np.where(request.seeks_codes, codes.plausible_range(evidence.cells), open_ends(len(width))),
        fitted=fitted,
        imputed=imputed,
        depth=ends.depth(evidence, measured, chosen, limits),
        counts=np.array(
            [*censored, measured.size - measured.within(placed).size, every.cells.size - evidence.cells.size], float
        ),
        shares=shares,
    )

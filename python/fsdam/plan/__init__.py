"""What each marker's values mean, decided once for a table. Replicates and folds take it as it is.

plan        the decisions, and the working scale that they define
making      takes the decisions that the user left open, from the `evidence`: `codes`, `ends`, `scales`,
            `fences` and `ranges`
reading     from a table's cells to intervals on the working scale
units       from the working scale back to the markers' own units
entries     the plan as users read and write it
"""

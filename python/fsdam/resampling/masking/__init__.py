"""Judging a model by cells that are hidden from it."""

# Of one marker's variance: the least that a component must predict, and that must be predicted of a shared marker.
NEXT_TO_NONE = 0.05

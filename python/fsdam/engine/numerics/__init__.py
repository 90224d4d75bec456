"""Regression, solvers, ranks and devices. Nothing here knows a model."""

"""Regression, solvers, ranks and samples. Nothing here knows a model."""

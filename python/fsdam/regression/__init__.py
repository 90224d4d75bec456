"""A study's regression of the factors, from the matrices that a language's own formula gives.

design       the formula's columns, subjects and weights, and their checks
fitting      from those and a model to the engine and back
estimates    coefficients, tests, variances and predictions
forecasting  a table's unknown cells
"""

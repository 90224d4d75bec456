"""A study's regression of the factors, from the matrices that a language's own formula gives.

formulas     Python's formulas
design       a formula's columns, and their checks
study        the rows in order of their subjects, with their terms and plates
fitting      from those and a model to the engine and back
estimates    coefficients, tests and predictions
variances    between subjects, within them, and between plates
scales       the interactions again, with straight curves
forecasting  a table's unknown cells
"""

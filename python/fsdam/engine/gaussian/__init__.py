"""Rows as draws from one Gaussian, of which each cell is known only to lie in an interval.

intervals   what is known of each cell
gaussian    the distribution, and the M-step
posterior   the E-step: a row given its cells. `systems` has its linear algebra.
effects     what covariates add to the mean
em          the two steps in turn
"""

"""Monotone factor analysis: y_j = g_j(direction_j . z) + noise_j, with z standard normal and g_j increasing."""

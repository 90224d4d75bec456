"""Fitting the joint model: its objective, where the climb starts, and the number of factors."""

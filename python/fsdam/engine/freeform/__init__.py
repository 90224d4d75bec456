"""Kramer's autoencoder, with no monotonicity."""

"""Learning the observation model from training rows."""

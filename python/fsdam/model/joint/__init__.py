"""What only a fitted joint model has."""

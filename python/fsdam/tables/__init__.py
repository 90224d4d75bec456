"""From a user's table to cells and back."""

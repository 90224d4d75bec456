"""The observation model: how a cell relates to the quantity behind it."""

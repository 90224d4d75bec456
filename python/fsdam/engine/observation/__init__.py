"""What all methods share: the way from intervals to the rows that they are trained on, and the uses of a fit."""

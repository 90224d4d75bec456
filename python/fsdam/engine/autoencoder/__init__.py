"""What the methods share: networks, the loop over stages, and scoring."""

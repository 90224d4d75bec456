"""What the three autoencoders share: networks, the loop over stages, and scoring."""

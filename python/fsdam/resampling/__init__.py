"""Many fits at once: the bootstrap, cross-validation and random restarts."""

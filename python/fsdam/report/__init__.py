"""Results as people read them: summaries, checks and printouts."""

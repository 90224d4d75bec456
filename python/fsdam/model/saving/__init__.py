"""The format of saved models, as a header and plain arrays. Nothing here knows the engine."""

"""The default method: FS-DAM in its constrained form."""

"""From a bootstrap's replicates to intervals."""

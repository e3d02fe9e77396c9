"""Why something is not gone, and the remedy."""

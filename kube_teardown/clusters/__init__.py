"""Records, and the clusters that they stand for."""

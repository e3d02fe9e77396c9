"""One package for each system that makes clusters or machines."""

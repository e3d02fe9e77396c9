"""One file for each step of a cluster's teardown."""

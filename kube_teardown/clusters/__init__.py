"""Import paths that a release offered. The code is in `targets`."""

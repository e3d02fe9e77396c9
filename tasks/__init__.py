"""The gate, and one file for each step."""

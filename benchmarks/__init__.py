"""Benchmarks on the sandbox."""

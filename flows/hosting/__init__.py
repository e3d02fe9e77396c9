"""The Prefect servers and the runner that our commands start."""

"""Past teardowns: how their runs are read from Prefect, and merged."""

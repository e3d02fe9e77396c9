"""The one place that speaks to an API server."""

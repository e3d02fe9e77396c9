"""The table of clouds: each one's field in `CloudSpec`, and its package."""

CLOUDS = {"aws": "kube_teardown.clouds.aws", "gcp": "kube_teardown.clouds.gcp", "azure": "kube_teardown.clouds.azure"}
FIRST_CLOUD = next(iter(CLOUDS))
"""The one that a scheduled scan takes unless it is told another."""

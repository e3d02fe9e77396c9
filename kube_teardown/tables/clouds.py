"""The table of clouds: each one's field in `CloudSpec`, and its package."""

CLOUDS = {"aws": "kube_teardown.clouds.aws"}

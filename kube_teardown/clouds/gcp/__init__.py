"""Google Cloud."""

PROVIDERS = ("gce",)
"""How the provider IDs of its Nodes begin."""

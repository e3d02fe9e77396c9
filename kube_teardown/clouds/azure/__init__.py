"""Azure."""

PROVIDERS = ("azure",)
"""How the provider IDs of its Nodes begin."""

"""Whose each resource is. Each file enters one kind into the ledger, and makes no call."""

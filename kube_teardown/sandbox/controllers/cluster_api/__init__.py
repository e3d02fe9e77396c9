"""Cluster API's real core manager, with its webhooks, over a stand-in for its providers."""

"""A Kubermatic Cluster on Google Cloud. Its project is that of its service account's key."""

import re

from kube_teardown.clouds.kubermatic import Entry, Translation


def _settings(entry: Entry) -> dict[str, object]:
    """Only the network of a Shared VPC needs to name a project."""
    host = re.search(r"(?:^|/)projects/([^/]+)/global/networks/", str(entry.get("network")))
    return {"networkProject": host[1]} if host else {}


TRANSLATION = Translation(("google.auth", "google.api_core"), ("serviceAccount",), _settings)

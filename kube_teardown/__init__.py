"""Delete Kubernetes clusters in the right order, and leave nothing that bills."""

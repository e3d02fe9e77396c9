"""Real Kubernetes control planes."""

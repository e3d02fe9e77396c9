"""The table of operators. Each module offers `OPERATOR`, and may offer the `CONTROLLERS` that own its finalizers."""

_IN = "kube_teardown.operators."
OPERATORS = [
    _IN + "other_clusters",
    _IN + "crossplane",
    _IN + "ack",
    _IN + "config_connector",
    _IN + "service_operator",
    _IN + "load_balancer_controller",
    _IN + "openshift_ingress",
    _IN + "backups",
    _IN + "unknown",
]
"""A kind belongs to the first that claims it."""

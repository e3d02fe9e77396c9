"""The ManagedCluster CRD. Its schema is made from the spec's model, so the two cannot differ."""

from typing import Any

from kube_teardown import durations
from kube_teardown.spec import ClusterSpec
from kube_teardown.tables import systems
from kube_teardown.targets.managed import MANAGED_CLUSTERS

Schema = dict[str, Any]

_COLUMNS = (
    ("Machines", "string", ".spec.machines.type"),
    ("TTL", "string", ".spec.ttl"),
    ("Age", "date", ".metadata.creationTimestamp"),
    ("Deleted", "date", ".metadata.deletionTimestamp"),
)
_KEPT_KEYS = ("type", "description", "enum", "required", "minProperties", "maxProperties")
_SERVICES = [entry.name for entry in systems.SYSTEMS if entry.is_a_clouds]
_HAS_A_WAY_IN = {
    "rule": "has(self.kubeconfigSecretRef) || (has(self.controlPlane) && "
    f"(has(self.controlPlane.__namespace__) || self.controlPlane.type in {_SERVICES}))",
    "message": "kubeconfigSecretRef is required, unless controlPlane names a cluster by its namespace, "
    f"or has the type {' or '.join(_SERVICES)}",
}


def definition() -> Schema:
    model, kind = ClusterSpec.model_json_schema(), MANAGED_CLUSTERS
    spec = _structural(model, model["$defs"])
    spec["x-kubernetes-validations"] = [_HAS_A_WAY_IN]
    spec["properties"]["ttl"] |= {"pattern": durations.PATTERN, "minLength": 2}
    schema = {
        "type": "object",
        "description": "A cluster that kube-teardown may delete. Deleting this object asks for its teardown.",
        "required": ["spec"],
        "properties": {"spec": spec},
    }
    version = {
        "name": kind.versions[0],
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [{"name": n, "type": t, "jsonPath": path} for n, t, path in _COLUMNS],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": kind.name, "listKind": f"{kind.name}List", "plural": kind.plural, "singular": kind.name.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {"group": kind.group, "scope": "Cluster", "names": names, "versions": [version]},
    }


def _structural(schema: Schema, models: Schema) -> Schema:
    """A JSON schema as Kubernetes takes it: without references or nulls.

    Patterns are left to `register` and to the run. A stricter CRD could stop us from updating a stored record.
    """
    schema = next((each for each in schema.get("anyOf", ()) if each.get("type") != "null"), {}) | schema
    schema = models.get(schema.get("$ref", "").rpartition("/")[2], {}) | schema
    plain = {key: schema[key] for key in _KEPT_KEYS if key in schema}
    if items := schema.get("items"):
        plain["items"] = _structural(items, models)
    if fields := schema.get("properties"):
        plain["properties"] = {name: _structural(field, models) for name, field in fields.items()}
    return plain

"""Reading raw Kubernetes objects. The sandbox is the tests' oracle, so it uses none of our models."""

from datetime import UTC, datetime
from typing import Any

Object = dict[str, Any]


def dig(found: Object | None, *path: str) -> Any:
    value: Any = found
    for field in path:
        value = (value or {}).get(field)
    return value


def key_of(found: Object) -> str:
    metadata = found["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else str(metadata["name"])


def uid_of(found: Object) -> str:
    return str(found["metadata"]["uid"])


def finalizers_of(found: Object | None) -> list[str]:
    return dig(found, "metadata", "finalizers") or []


def is_deleting(found: Object) -> bool:
    return "deletionTimestamp" in found["metadata"]


def is_ready(found: Object | None) -> bool:
    conditions = dig(found, "status", "conditions") or []
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def new(api_version: str, kind: str, key: str, metadata: Object | None = None, **fields: Any) -> Object:
    namespace, _, name = key.rpartition("/")
    identity = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": identity | (metadata or {}), **fields}


def reference_to(found: Object) -> Object:
    identity = {field: found["metadata"][field] for field in ("namespace", "name", "uid") if field in found["metadata"]}
    return {"apiVersion": found["apiVersion"], "kind": found["kind"], **identity}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

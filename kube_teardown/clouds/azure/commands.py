"""The `az` commands that remedies print. Each is one line for the user's shell."""

import shlex

from kube_teardown.clouds.azure import ids
from kube_teardown.clouds.azure.kinds import Resource


def delete(resource: Resource) -> str:
    return _az("resource", "delete", "--ids", resource.path)


def tag(resource: Resource, key: str, value: str) -> str:
    return _az("tag", "update", "--resource-id", resource.path, "--operation", "Merge", "--tags", f"{key}={value}")


def let_outlive(machine: Resource, place: str) -> str:
    """`place` is where the disk is in the machine's storage profile."""
    setting = f"properties.storageProfile.{place}.deleteOption=Detach"
    return _az("resource", "update", "--ids", machine.path, "--api-version", machine.kind.version, "--set", setting)


def lift(lock: Resource) -> str:
    return _az("lock", "delete", "--ids", lock.path)


def list_locks(resource: Resource) -> str:
    return _az("lock", "list", "--resource-group", resource.group, *_subscription(resource))


def disconnect(connection: str) -> str:
    return _az("network", "private-endpoint-connection", "delete", "--id", connection, "--yes")


def move_out(resource: Resource) -> str:
    group, where = f"{resource.group[:85]}-kept", _subscription(resource)
    create = _az("group", "create", f"--name={group}", "--location", resource.body.get("location", ""), *where)
    return f"{create} && {_az('resource', 'move', f'--destination-group={group}', '--ids', resource.path, *where)}"


def _subscription(resource: Resource) -> tuple[str, str]:
    return "--subscription", ids.subscription(resource.id)


def _az(*arguments: str) -> str:
    return shlex.join(["az", *arguments])

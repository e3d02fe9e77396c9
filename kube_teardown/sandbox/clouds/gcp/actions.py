"""The writes other than insert and delete, by the name of their method."""

from collections.abc import Callable, Mapping

from kube_teardown.sandbox.clouds.gcp import errors, links
from kube_teardown.sandbox.clouds.gcp.links import Ref
from kube_teardown.sandbox.clouds.gcp.store import Store
from kube_teardown.sandbox.objects import Object

Query = Mapping[str, str]


def _patch(store: Store, ref: Ref, body: Object, query: Query) -> None:
    store.update(ref, body)


def _update(store: Store, ref: Ref, body: Object, query: Query) -> None:
    store.update(ref, body, merge=False)


def _set_labels(store: Store, ref: Ref, body: Object, query: Query) -> None:
    store.set_labels(ref, body.get("labels") or {}, body.get("labelFingerprint"))


def _instances(ref: Ref, body: Object) -> list[str]:
    return [links.parse(each.get("instance", ""), ref.project).link for each in body.get("instances", ())]


def _add_to_pool(store: Store, ref: Ref, body: Object, query: Query) -> None:
    instances = [*store.get(ref).get("instances", ()), *_instances(ref, body)]
    store.update(ref, {"instances": list(dict.fromkeys(instances))})


def _remove_from_pool(store: Store, ref: Ref, body: Object, query: Query) -> None:
    store.update(ref, {"instances": [i for i in store.get(ref).get("instances", ()) if i not in _instances(ref, body)]})


def _add_to_group(store: Store, ref: Ref, body: Object, query: Query) -> None:
    """A group takes the network of its first instance."""
    for link in _instances(ref, body):
        instance, members = store.get(links.parse(link)), store.members(ref)
        if all(member["instance"] != link for member in members):
            members.append({"instance": link, "status": instance["status"]})
        for interface in instance.get("networkInterfaces", ())[:1]:
            store.update(ref, {key: interface.get(key) for key in ("network", "subnetwork")})


def _remove_from_group(store: Store, ref: Ref, body: Object, query: Query) -> None:
    members = store.members(ref)
    members[:] = [member for member in members if member["instance"] not in _instances(ref, body)]


def _attach_disk(store: Store, ref: Ref, body: Object, query: Query) -> None:
    disk = links.parse(body.get("source", ""), ref.project)
    if users := store.get(disk).get("users"):
        raise errors.in_use("disk", disk, links.parse(users[0]))
    attached = {"deviceName": disk.name, "autoDelete": False, "boot": False, "mode": "READ_WRITE"} | body
    store.update(ref, {"disks": [*store.get(ref).get("disks", ()), attached]})


def _device(store: Store, ref: Ref, query: Query) -> tuple[list[Object], Object]:
    disks = store.get(ref).get("disks", [])
    for disk in disks:
        if disk.get("deviceName") == query.get("deviceName"):
            return disks, disk
    raise errors.invalid("deviceName", query.get("deviceName"), "No attached disk has this device name.")


def _detach_disk(store: Store, ref: Ref, body: Object, query: Query) -> None:
    disks, disk = _device(store, ref, query)
    store.update(ref, {"disks": [each for each in disks if each is not disk]})


def _set_auto_delete(store: Store, ref: Ref, body: Object, query: Query) -> None:
    disks, disk = _device(store, ref, query)
    disk["autoDelete"] = query.get("autoDelete", "").lower() == "true"
    store.update(ref, {"disks": disks})


ACTIONS: dict[str, Callable[[Store, Ref, Object, Query], None]] = {
    "patch": _patch,
    "update": _update,
    "setLabels": _set_labels,
    "addInstance": _add_to_pool,
    "removeInstance": _remove_from_pool,
    "addInstances": _add_to_group,
    "removeInstances": _remove_from_group,
    "attachDisk": _attach_disk,
    "detachDisk": _detach_disk,
    "setDiskAutoDelete": _set_auto_delete,
}

"""Every project's resources, and the rules by which they keep each other from being deleted."""

import base64
import copy
import ipaddress
import itertools
import re
import secrets
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from kube_teardown.sandbox.clouds.gcp import errors, links
from kube_teardown.sandbox.clouds.gcp.defaults import DEFAULTS
from kube_teardown.sandbox.clouds.gcp.kinds import SCOPES
from kube_teardown.sandbox.clouds.gcp.links import Ref
from kube_teardown.sandbox.objects import Object

_FIXED = ("kind", "id", "name", "creationTimestamp", "selfLink", "region", "zone", "labels", "labelFingerprint")
_IP_FIELDS = {"addresses": "address", "forwardingRules": "IPAddress"}
_RANGES = {"EXTERNAL": ipaddress.IPv4Address("198.18.0.0"), "INTERNAL": ipaddress.IPv4Address("10.132.0.1")}


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def new_id() -> str:
    return str(secrets.randbits(62) | 1 << 62)


def _fingerprint() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(8)).decode()


@dataclass
class _Entry:
    body: Object
    holds: set[Ref]
    members: list[Object] = field(default_factory=list)
    """A group's instances or endpoints, which only a call of their own shows."""


class Store:
    def __init__(self, lock: "threading.RLock"):
        self.lock = lock
        self.projects: dict[str, str | None] = {}
        """Each project, with the host of its Shared VPC if it has one."""
        self._entries: dict[Ref, _Entry] = {}
        self._holders: dict[Ref, set[Ref]] = defaultdict(set)
        self._serials = itertools.count(1)

    def __contains__(self, ref: Ref) -> bool:
        return ref in self._entries

    def clear(self) -> None:
        with self.lock:
            self.projects.clear()
            self._entries.clear()
            self._holders.clear()

    def refs(self, project: str | None = None, collection: str | None = None) -> list[Ref]:
        with self.lock:
            return sorted(
                r for r in self._entries if project in (None, r.project) and collection in (None, r.collection)
            )

    def get(self, ref: Ref) -> Object:
        """A copy, with the fields that follow from other resources."""
        with self.lock:
            return copy.deepcopy(self._entry(ref).body) | self._derived(ref)

    def members(self, ref: Ref) -> list[Object]:
        return self._entry(ref).members

    def insert(self, project: str, scope: str, collection: str, body: Object) -> Ref:
        ref = Ref(project, scope, collection, str(body.get("name", "")))
        if not re.fullmatch(links.NAME, ref.name):
            raise errors.invalid("resource.name", ref.name, f"Must be a match of regex '{links.NAME}'")
        with self.lock:
            self.check_scope(project, scope)
            if ref in self._entries:
                raise errors.GoogleError(409, "alreadyExists", f"The resource '{ref}' already exists")
            own = {"kind": f"compute#{ref.kind.singular}", "id": new_id(), "creationTimestamp": timestamp()}
            if ref.kind.has_labels:
                own["labelFingerprint"] = _fingerprint()
            self._write(ref, body | own | {"selfLink": ref.link} | ref.place)
        return ref

    def update(self, ref: Ref, body: Object, *, merge: bool = True) -> None:
        with self.lock:
            old = self._entry(ref).body
            if "fingerprint" in old and body.get("fingerprint", old["fingerprint"]) != old["fingerprint"]:
                raise errors.stale("fingerprint")
            changed = {key: value for key, value in body.items() if key not in _FIXED}
            self._write(ref, (old if merge else {key: old[key] for key in _FIXED if key in old}) | changed)

    def set_labels(self, ref: Ref, labels: dict[str, str], fingerprint: str | None) -> None:
        for key, value in labels.items():
            if not re.fullmatch(r"[a-z][-_a-z0-9]{0,62}", key) or not re.fullmatch(r"[-_a-z0-9]{0,63}", str(value)):
                raise errors.invalid("labels", key, "A label has only lowercase letters, digits, _ and -.")
        with self.lock:
            body = self._entry(ref).body
            if fingerprint != body["labelFingerprint"]:
                raise errors.stale("labels fingerprint")
            body.pop("labels", None)
            body |= {"labelFingerprint": _fingerprint()} | ({"labels": dict(labels)} if labels else {})

    def new_ip(self, side: str) -> str:
        """`side` is `EXTERNAL` or `INTERNAL`."""
        return str(_RANGES[side] + next(self._serials))

    def check_scope(self, project: str, scope: str) -> None:
        if project not in self.projects:
            raise errors.not_found(f"projects/{project}")
        if scope not in SCOPES:
            level, _, name = scope.partition("s/")
            raise errors.invalid(level, name, f"Unknown {level}.")

    def check_deletable(self, ref: Ref) -> None:
        with self.lock:
            if self._entry(ref).body.get("deletionProtection"):
                raise errors.invalid("resource.deletionProtection", "true", "The resource is protected from deletion.")
            if holders := self._holders.get(ref):
                raise errors.in_use(ref.kind.singular, ref, min(holders))

    def delete(self, ref: Ref) -> None:
        with self.lock:
            self.check_deletable(ref)
            entry = self._entries.pop(ref)
            for held in entry.holds:
                self._holders[held].discard(ref)
            if ref.collection == "instances":
                self._end_instance(ref, entry.body)

    def _entry(self, ref: Ref) -> _Entry:
        if ref not in self._entries:
            raise errors.not_found(ref)
        return self._entries[ref]

    def _write(self, ref: Ref, given: Object) -> None:
        holds: set[Ref] = set()
        given = {key: value for key, value in given.items() if value not in (None, [], {}) and key != "privateKey"}
        body = links.resolve(DEFAULTS.get(ref.collection, {}) | given, ref.project, holds.add)
        for held in holds:
            self._entry(held)
        if ref.collection in _IP_FIELDS:
            self._give_ip(ref, body, holds)
        if ref.kind.has_fingerprint:
            body["fingerprint"] = _fingerprint()
        entry = self._entries.setdefault(ref, _Entry(body, set()))
        for held in entry.holds:
            self._holders[held].discard(ref)
        for held in holds:
            self._holders[held].add(ref)
        entry.body, entry.holds = body, holds

    def _give_ip(self, ref: Ref, body: Object, holds: set[Ref]) -> None:
        """A regional address that a rule names only by its IP can be released, as Kubernetes' provider does."""
        key = _IP_FIELDS[ref.collection]
        if not (ip := body.get(key)):
            body[key] = self.new_ip(body.get("addressType") or body["loadBalancingScheme"].partition("_")[0])
        elif ref.collection == "addresses":
            if any(other != ref for other in self._with_ip(ref, "addresses", ip)):
                raise errors.invalid("resource.address", ip, "Specified IP address is already reserved.")
        elif "/" in ip:
            holds.add(address := links.parse(ip, ref.project))
            body[key] = self._entry(address).body["address"]
        elif ref.scope == "global":
            holds.update(self._with_ip(ref, "addresses", ip))

    def _with_ip(self, near: Ref, collection: str, ip: str) -> list[Ref]:
        return [
            ref
            for ref, entry in self._entries.items()
            if ref[:3] == (near.project, near.scope, collection) and entry.body[_IP_FIELDS[collection]] == ip
        ]

    def _derived(self, ref: Ref) -> Object:
        entry, holders = self._entries[ref], sorted(self._holders.get(ref, ()))
        match ref.collection:
            case "addresses":
                users = [rule.link for rule in self._with_ip(ref, "forwardingRules", entry.body["address"])]
                return {"status": "IN_USE", "users": users} if users else {"status": "RESERVED"}
            case "disks" if holders:
                return {"users": [holder.link for holder in holders]}
            case "backendServices" if holders:
                return {"usedBy": [{"reference": holder.link} for holder in holders]}
            case "instanceGroups" | "networkEndpointGroups":
                return {"size": len(entry.members)}
            case "routes" if (hop := entry.body.get("nextHopInstance")) and links.parse(hop) not in self:
                message = f"Next hop instance '{hop}' does not exist."
                return {"warnings": [{"code": "NEXT_HOP_INSTANCE_NOT_FOUND", "message": message}]}
        return {}

    def _end_instance(self, ref: Ref, instance: Object) -> None:
        """It leaves its groups, and takes its `autoDelete` disks along. Target pools and routes still name it."""
        for group, entry in self._entries.items():
            if group[:2] == ref[:2]:
                entry.members[:] = [each for each in entry.members if each.get("instance") not in (ref.link, ref.name)]
        for attached in instance.get("disks", ()):
            disk = links.parse(attached["source"])
            if attached.get("autoDelete") and not self._holders.get(disk):
                self.delete(disk)

"""All that exists in the fake, with Azure's rules of consistency. Who may do what, and when, is decided above this."""

from __future__ import annotations

import copy
import ipaddress
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kube_teardown.sandbox.clouds.azure import ids, kinds, references, refusals
from kube_teardown.sandbox.clouds.azure.bodies import Bodies
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.references import Reference
from kube_teardown.sandbox.objects import Object, dig

Change = Callable[[], None]
"""A write that has passed every check. Call it before the lock is released, or prepare it again."""


class Resources:
    """Every method takes the id of a resource or of a part, in any case, and returns copies."""

    def __init__(self, lock: threading.RLock):
        self.lock = lock
        self._bodies = Bodies()
        self._stored: dict[str, Object] = {}
        self._etags: dict[str, str] = {}
        self._states: dict[str, str] = {}
        self._references: dict[str, list[Reference]] = {}
        self._incoming: dict[str, list[Reference]] = defaultdict(list)
        """By the resource that holds the target."""

    def get(self, id: str) -> Object | None:
        with self.lock:
            _, holder, part = kinds.holder_of(id)
            if holder.lower() not in self._stored:
                return None
            whole = self._shown(holder.lower())
            return next((each for each in kinds.parts_of(whole) if ids.same(each["id"], id)), None) if part else whole

    def __getitem__(self, id: str) -> Object:
        if found := self.get(id):
            return found
        with self.lock:
            if ids.group_of(id).lower() not in self._stored and id.count("/") >= 4:
                group = ids.name_of(ids.group_of(id))
                raise ArmError(404, "ResourceGroupNotFound", f"Resource group '{group}' could not be found.")
            code = "NotFound" if ids.top_of(id).lower() in self._stored else "ResourceNotFound"
        raise ArmError(404, code, f"The resource '{id}' was not found.")

    def __contains__(self, id: str) -> bool:
        with self.lock:
            holder = self._stored.get(id.lower()) or self._stored.get(ids.top_of(id).lower())
            return holder is not None and any(ids.same(each["id"], id) for each in (holder, *kinds.parts_of(holder)))

    def find(self, type: str = "", scope: str = "") -> list[Object]:
        """The resources of that type, or of all types, at or below the scope. Parts are not listed."""
        with self.lock:
            return [
                self._shown(key)
                for key, each in sorted(self._stored.items())
                if ids.within(key, scope) and ids.same(each["type"], type or each["type"])
            ]

    def all_ids(self) -> set[str]:
        """Those of parts too."""
        with self.lock:
            return {each["id"] for whole in self._stored.values() for each in (whole, *kinds.parts_of(whole))}

    def users_of(self, id: str) -> list[Reference]:
        """The references to it, or to its parts, from other resources."""
        with self.lock:
            incoming = self._incoming.get(ids.top_of(id).lower(), ())
            return [each for each in incoming if ids.within(each.target, id) and not ids.within(each.source, id)]

    def put(self, id: str, body: Object) -> Object:
        with self.lock:
            self.prepare_put(id, body)()
            return self[id]

    @contextmanager
    def editing(self, id: str) -> Iterator[Object]:
        """Gives the body, and writes it back."""
        with self.lock:
            yield (body := self[id])
            self.put(id, body)

    def delete(self, id: str) -> None:
        """Does nothing if it is gone already."""
        with self.lock:
            if id in self:
                self.prepare_delete(id)()

    def set_tags(self, id: str, tags: dict[str, str]) -> None:
        refusals.check_tags(tags)
        with self.lock:
            self._stored[self[id]["id"].lower()]["tags"] = dict(tags)
            self._touch(id)

    def set_state(self, id: str, state: str) -> None:
        """Sets the `provisioningState`, until the next write."""
        with self.lock:
            if (key := kinds.holder_of(id)[1].lower()) in self._stored:
                self._states[key] = state
                self._touch(key)

    def draft(self, id: str, body: Object) -> Object:
        """What a PUT would store, unchecked. For a part, that is its whole resource."""
        kind, holder, part = kinds.holder_of(id)
        if part:
            whole = self[holder]
            items, item = whole["properties"][part], body | {"name": ids.name_of(id)}
            kept = [item | {"name": each["name"]} if ids.same(each["id"], id) else each for each in items]
            whole["properties"][part] = kept if id in self else [*kept, item]
            return self.draft(holder, whole)
        old = self._stored.get(id.lower())
        return self._bodies.stored(old["id"] if old else self._spelled(id, kind), body, old)

    def prepare_put(self, id: str, body: Object) -> Change:
        new = self.draft(id, body)
        id, old = new["id"], self._stored.get(new["id"].lower())
        refusals.check_body(new, old)
        self._check_references(new)
        self._give_private_addresses(new, old)
        staying = {each["id"].lower() for each in kinds.parts_of(new)}
        going = [each["id"] for each in kinds.parts_of(old) if each["id"].lower() not in staying] if old else []
        yielding = [user for each in going for user in self._check_unused(each, id)]

        def change() -> None:
            self._drop(yielding)
            self._store(id.lower(), new)

        return change

    def prepare_delete(self, id: str) -> Change:
        _, holder, part = kinds.holder_of(id)
        if part:
            whole = self[holder]
            whole["properties"][part] = [each for each in whole["properties"][part] if not ids.same(each["id"], id)]
            return self.prepare_put(holder, whole)
        going = [key for key in self._stored if ids.within(key, id)]
        yielding = [user for key in going for user in self._check_unused(key, id)]
        along = [each.target for key in going for each in self._references[key] if each.deleted_along]

        def change() -> None:
            self._drop(yielding)
            for key in going:
                self._store(key, None)
            for target in along:
                if not self.locks_on(target, "delete"):
                    self.delete(target)

        return change

    def locks_on(self, id: str, verb: str) -> list[str]:
        """The scopes of the locks that forbid a `write` or `delete`. A lock below stops a deletion too."""
        with self.lock:
            locks = [each for each in self._stored.values() if each["type"] == kinds.LOCK]
            scopes = [(ids.parent_of(each["id"]), each["properties"]["level"]) for each in locks]
        if verb == "delete":
            return [scope for scope, _ in scopes if ids.within(id, scope) or ids.within(scope, id)]
        return [scope for scope, level in scopes if level == "ReadOnly" and ids.within(id, scope)]

    def _spelled(self, id: str, kind: kinds.Kind) -> str:
        """The id as Azure would give it back, whatever the case of the request. The parent must exist."""
        parent = ids.parent_of(id)
        scope = parent if parent.count("/") == 2 else self[parent]["id"]
        is_nested = kind.type in (ids.GROUP, kinds.SCALE_SET_MACHINE)
        return f"{scope}/{ids.name_of(kind.type) if is_nested else f'providers/{kind.type}'}/{ids.name_of(id)}"

    def _check_references(self, new: Object) -> None:
        own = {each["id"].lower() for each in kinds.parts_of(new)}
        taken: set[str] = set()
        for each in references.references_of(new):
            if not (each.target.lower() in own if ids.within(each.target, new["id"]) else each.target in self):
                message = f"Resource {each.target} referenced by resource {each.source} was not found."
                raise ArmError(400, "InvalidResourceReference", message)
            if each.field in refusals.ONE_USER:
                others = [user for user in self.users_of(each.target) if not ids.within(user.source, new["id"])]
                if others or each.target.lower() in taken:
                    raise ArmError(*refusals.ONE_USER[each.field], f"Resource {each.target} is already in use.")
                taken.add(each.target.lower())

    def _check_unused(self, id: str, scope: str) -> list[Reference]:
        """Returns the references from outside the scope that end with their target. Any other is a refusal."""
        users = [each for each in self.users_of(id) if not ids.within(each.source, scope)]
        for each in users:
            if not refusals.yields(each):
                raise refusals.in_use(each)
        return users

    def _give_private_addresses(self, new: Object, old: Object | None) -> None:
        before = {each["id"].lower(): each["properties"] for each in kinds.parts_of(old)} if old else {}
        parts = [each for each in kinds.parts_of(new) if "subnet" in each["properties"]]
        for part in parts:
            if not part["properties"].get("privateIPAddress") and "/gatewayIPConfigurations/" not in part["id"]:
                had = dig(before, part["id"].lower(), "privateIPAddress")
                part["properties"]["privateIPAddress"] = had or self._free_address(part["properties"]["subnet"], parts)
                part["properties"].setdefault("privateIPAllocationMethod", "Dynamic")

    def _free_address(self, subnet: Object, also_taken: list[Object]) -> str:
        """The lowest that is free, so an address that was given up is soon another's."""
        users = {ids.top_of(each.source).lower() for each in self.users_of(subnet["id"])}
        parts = [*also_taken, *(part for key in users for part in kinds.parts_of(self._stored[key]))]
        taken = {each["properties"].get("privateIPAddress") for each in parts}
        network = ipaddress.ip_network(self[subnet["id"]]["properties"]["addressPrefix"])
        for at in range(4, network.num_addresses - 1):
            if str(network[at]) not in taken:
                return str(network[at])
        raise ArmError(400, "SubnetIsFull", f"Subnet {subnet['id']} has no free address.")

    def _drop(self, yielding: list[Reference]) -> None:
        for each in yielding:
            with self.editing(each.source) as part:
                pools = part["properties"][each.field]
                pools[:] = [pool for pool in pools if not ids.same(pool["id"], each.target)]

    def _store(self, key: str, new: Object | None) -> None:
        before, after = self._references.pop(key, []), references.references_of(new) if new else []
        for each in before:
            if each not in after:
                self._incoming[ids.top_of(each.target).lower()].remove(each)
        for each in after:
            if each not in before:
                self._incoming[ids.top_of(each.target).lower()].append(each)
        self._states.pop(key, None)
        if new:
            self._stored[key], self._references[key] = new, after
        else:
            del self._stored[key]
        for changed in (key, *(ids.top_of(each.target) for each in {*before} ^ {*after})):
            self._touch(changed)

    def _touch(self, id: str) -> None:
        self._etags[id.lower()] = f'W/"{uuid.uuid4()}"'

    def _shown(self, key: str) -> Object:
        whole = copy.deepcopy(self._stored[key])
        kind = kinds.holder_of(key)[0]
        by_id = {each["id"].lower(): each for each in (whole, *kinds.parts_of(whole))}
        for each in by_id.values():
            if kind.is_network:
                each["etag"] = self._etags[key]
            if kind.type not in (kinds.LOCK, kinds.AVAILABILITY_SET, kinds.IDENTITY):
                each["properties"]["provisioningState"] = self._states.get(key, "Succeeded")
        for reference in self._incoming.get(key, ()):
            references.show(reference, by_id[reference.target.lower()])
        return whole

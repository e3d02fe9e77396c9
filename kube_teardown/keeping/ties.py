"""How operators' objects hang together, and with the rest of the cluster: what takes or needs what."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from kube_teardown.keeping.contents import Contents
from kube_teardown.kube.core import Exposed, Volume
from kube_teardown.kube.objects import Object
from kube_teardown.operators import specs
from kube_teardown.operators.operator import External, Key


class Ties:
    def __init__(self, contents: Contents):
        self._contents, self._externals = contents, contents.externals
        self._by_key = {Key.of(each.obj): each for each in self._externals.values()}
        self._parts: dict[str, list[External]] = defaultdict(list)
        self._needed: dict[Key, list[External]] = defaultdict(list)
        for external in self._externals.values():
            for wrapper in self._all_wrappers(external):
                self._parts[wrapper.obj.uid].append(external)
            for key in external.needed_by:
                self._needed[key].append(external)

    def wrappers(self, external: External) -> list[External]:
        """Those that made it, and whose deletion deletes it. In a ring of owners none is, or each would wait."""
        above = self._all_wrappers(external)
        below = self._all_parts(external) if above else set()
        return [each for each in above if each.obj.uid not in below]

    def is_forfeit(self, uid: str) -> bool:
        """Whether its parent is being deleted. Its operator then deletes it, and no reference can be taken off."""
        parent = self._parent(uid)
        return bool(parent and self._contents.is_going(parent.obj))

    def has_parent(self, uid: str) -> bool:
        return self._parent(uid) is not None

    def is_far_above(self, owner: Object, obj: Object) -> bool:
        """Whether an operator's object would take the other along only through owners in between."""
        if owner.uid not in self._externals or owner.uid in self._above(obj):
            return False
        return any(each.obj is owner and each is not self._parent(obj.uid) for each in self._owners(obj))

    def with_id(self, id: str) -> list[External]:
        return [each for form in _forms(id) for each in self._by_id.get(form, ())]

    def stands_for_something(self, obj: Object) -> bool:
        """False for a wrapper whose parts are listed themselves."""
        return obj.uid in self._externals and obj.uid not in self._parts

    def may_go_along(self, retained: External) -> bool:
        """Whether an object whose resource stays may go with its wrapper. Not if it alone shows what that needs."""
        return bool(self.wrappers(retained)) and not retained.obstacle and not any(self._used_by(retained.obj))

    def reached(self, signed: Object) -> list[Object]:
        """Where a sign on an operator's object counts too: on its parts, and on the load balancers that it serves."""
        if not (external := self._externals.get(signed.uid)):
            return []
        served = (self._exposed.get(key) for key in external.needed_by)
        return [*(part.obj for part in self._parts.get(signed.uid, ())), *filter(None, served)]

    def needed(self, kept: Object, _: str) -> Iterator[tuple[Object, str]]:
        """The operators' objects that must stay for this one's sake."""
        if self._externals and not (kept.type.name == "Pod" or kept.terminating):
            yield from ((each.obj, f"it would take along {kept}, which is kept") for each in self._owners(kept))
            yield from ((each.obj, f"it is part of {kept}, which is kept") for each in self._parts.get(kept.uid, ()))
        if self._externals:
            yield from ((each.obj, f"{kept} needs it, and is kept") for each in self._used_by(kept))

    def _parent(self, uid: str) -> External | None:
        external = self._externals.get(uid)
        return self._by_key.get(external.parent) if external and external.parent else None

    def _all_wrappers(self, external: External) -> list[External]:
        return [each for each in self._owners(external.obj) if each.is_wrapper]

    def _all_parts(self, wrapper: External) -> set[str]:
        found, due = set[str](), [wrapper]
        while due:
            parts = [each for each in self._parts.get(due.pop().obj.uid, ()) if each.obj.uid not in found]
            found |= {each.obj.uid for each in parts}
            due += parts
        return found

    def _owners(self, obj: Object) -> list[External]:
        """The nearest operators' objects above it, through owners of any kind."""
        found = [parent] if (parent := self._parent(obj.uid)) else []
        uids, seen = self._above(obj), {obj.uid}
        while uids:
            if (uid := uids.pop()) in seen:
                continue
            seen.add(uid)
            if (owner := self._externals.get(uid)) and owner.operator.deletes:
                found.append(owner)
            elif between := self._contents.objects.get(uid):
                uids += self._above(between)
        return found

    def _above(self, obj: Object) -> list[str]:
        """The UIDs of what takes it along: its owners, and its namespace."""
        namespace = self._contents.namespaces.get(obj.namespace)
        return [*(ref.uid for ref in obj.metadata.owner_references), *([namespace.uid] if namespace else ())]

    def _used_by(self, obj: Object) -> Iterator[External]:
        """What it names, by the object's name or by the outside thing's id. In doubt, a name counts."""
        yield from self._needed.get(Key.of(obj), ())
        names, texts = set[str](), set[str]()
        if isinstance(obj, Volume):
            texts = set(self._named_by(obj))
        elif isinstance(obj, Exposed):
            texts = {word for value in obj.annotations.values() for word in re.split(r"[,\s]+", value)}
        elif user := self._externals.get(obj.uid):
            names, texts = specs.references(obj)
            yield from (e for n in names for e in self._by_name[n] if e.operator is user.operator and e is not user)
        yield from (each for text in texts for each in self.with_id(text) if each.obj is not obj)

    def _named_by(self, volume: Volume) -> Iterator[str]:
        """Where a volume may name its disk, file system, bucket or encryption key."""
        csi, share = volume.spec.csi, volume.spec.share
        yield from re.split(r"[:#]", volume.disk)
        yield from csi.volume_attributes.values() if csi else ()
        yield from (share.server, share.server.partition(".")[0]) if share else ()
        for its_class in (
            each for each in self._contents.storage_classes if each.name == volume.spec.storage_class_name
        ):
            yield from its_class.parameters.values()

    @cached_property
    def _exposed(self) -> dict[Key, Exposed]:
        return {Key.of(each): each for each in self._contents.exposed}

    @cached_property
    def _by_name(self) -> dict[str, list[External]]:
        found: dict[str, list[External]] = defaultdict(list)
        for each in (each for each in self._externals.values() if not each.is_wrapper):
            found[each.obj.name].append(each)
        return found

    @cached_property
    def _by_id(self) -> dict[str, list[External]]:
        found: dict[str, list[External]] = defaultdict(list)
        for each in (each for each in self._externals.values() if each.id and each.operator.deletes):
            for id in _forms(each.id):
                found[id].append(each)
        return found


def _forms(id: str) -> set[str]:
    """The whole id, and its last part: one object may have `vol-0a1b` where another has its ARN."""
    return {id.lower(), re.split(r"[/:]", id.lower())[-1]} - {""}

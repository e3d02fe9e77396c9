"""The garbage collector deletes what an owner leaves. This finds the owner references that lead it to what is kept."""

from collections.abc import Callable, Collection, Iterator

from kube_teardown.keeping.contents import Contents
from kube_teardown.kube.objects import Object, Reference


class Owners:
    """Decides how a kept object is freed from owners that go. One that we delete ourselves is deleted with `Orphan`.

    The reference to one that goes in any other way must come off.
    """

    def __init__(self, contents: Contents, doomed: Collection[str], goes: Callable[[Reference], bool]):
        """`doomed` has the UIDs that the steps delete. `goes` tells an owner that goes as a consequence."""
        self._contents, self._doomed, self._goes = contents, doomed, goes
        self.orphaning: dict[str, Object] = {}
        """By the UID of a doomed owner: something that it would take along, and must not."""
        self.in_doubt: dict[str, Object] = {}
        """By namespace: something kept there whose owners could not be read, and may lead to any doomed object."""

    def to_cut(self, kept: Object, for_good: bool = True) -> list[Reference]:
        """The references that must come off. It also notes the owners to delete with `Orphan`.

        `for_good` is false for an object that only goes later. An owner that cannot be read is then ignored.
        """
        cut: list[Reference] = []
        for ref in kept.metadata.owner_references:
            line = list(self._line(ref, set()))
            if any(map(self._is_beyond_us, line)):
                cut.append(ref)
            for each in line:
                if each.uid in self._doomed:
                    self.orphaning.setdefault(each.uid, kept)
            if for_good and any(each.uid in self._contents.unread for each in line):
                self.in_doubt[kept.namespace] = kept
        return cut

    def taken_along(self, doomed: Object) -> Object | None:
        near = self.in_doubt.get(doomed.namespace) if doomed.namespace else next(iter(self.in_doubt.values()), None)
        return self.orphaning.get(doomed.uid) or near

    def _line(self, ref: Reference, seen: set[str]) -> Iterator[Reference]:
        if ref.uid not in seen:
            seen.add(ref.uid)
            yield ref
            if owner := self._contents.objects.get(ref.uid):
                for above in owner.metadata.owner_references:
                    yield from self._line(above, seen)

    def _is_beyond_us(self, ref: Reference) -> bool:
        owner = self._contents.objects.get(ref.uid)
        if owner and owner.terminating:
            return "orphan" not in owner.finalizers
        # A doomed owner with an owner of its own may be deleted by that one's controller first.
        return bool(owner and ref.uid in self._doomed and owner.metadata.owner_references) or self._goes(ref)

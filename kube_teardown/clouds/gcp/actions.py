"""Carries out what the shared order of deletion asks for."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from kube_teardown.clouds import keep_tag
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.clouds.gcp import commands, paths
from kube_teardown.clouds.gcp.operations import Operations
from kube_teardown.clouds.gcp.resources import Inventory
from kube_teardown.errors import BlockedError

MOST_COMMANDS = 3
"""For one line of `not_checked`, since the record has little room."""


class Writes:
    """What the writes of one run have shown."""

    def __init__(self, operations: Operations):
        self.operations = operations
        self.labelled: set[tuple[str, str]] = set()
        """Each id and value that has been tried. A controller that lives may take a label off again."""
        self.unlabelled: dict[tuple[str, str], str] = {}
        """By id and value, why a label was refused."""
        self.denied_by_host: dict[str, str] = {}
        """By id, why a Shared VPC's host project did not let it be deleted."""

    def not_permitted(self, found: Inventory) -> Iterator[str]:
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for (id, value), cause in sorted(self.unlabelled.items()):
            if id in found:
                groups[cause, value].append(id)
        for (cause, value), ids in groups.items():
            label = " && ".join(commands.label(id, keep_tag.PLAIN_KEEP_TAG, value) for id in ids[:MOST_COMMANDS])
            yield (
                f"the label {keep_tag.PLAIN_KEEP_TAG}={value} is not on {_some(ids, found)} ({cause}), so a later run "
                f"without this record will not know what was kept. To write it: {label}"
            )
        if ids := sorted(found.keys() & self.denied_by_host):
            yield f"what is left in the Shared VPC's host project {paths.project(ids[0])}: {_some(ids, found)}"


class GcpActions:
    def __init__(self, writes: Writes, found: Inventory, proven: Collection[str], project: str):
        self._writes, self._found, self._proven, self._project = writes, found, proven, project

    def delete(self, id: str) -> None:
        try:
            with suppress(GoneError):
                self._writes.operations.delete(id)
        except DeniedError as error:
            if paths.project(id) == self._project:
                raise
            # A cluster's credentials often may not write there, and its controller goes on as well.
            self._writes.denied_by_host[id] = error.reason

    def can_tag(self, id: str, value: str) -> bool:
        return self._found[id].kind.has_labels and id in self._proven and (id, value) not in self._writes.labelled

    def tag(self, id: str, value: str) -> None:
        resource = self._found[id]
        labels = {**resource.labels, keep_tag.PLAIN_KEEP_TAG: value}
        try:
            with suppress(GoneError):
                self._writes.operations.set_labels(id, labels, resource.fingerprint)
        except BlockedError as error:
            is_denied = isinstance(error, DeniedError)
            if error.remedy and not is_denied:  # It is about the credentials or the time-out, and not this label.
                raise
            permission = resource.kind.permission(paths.place(id), "setLabels")
            self._writes.unlabelled[id, value] = f"not allowed to {permission}" if is_denied else error.reason
        self._writes.labelled.add((id, value))

    def unprotect_command(self, id: str) -> str | None:
        return commands.unprotect(id) if self._found[id].is_protected else None

    def delete_command(self, id: str) -> str:
        return commands.delete(id)

    def tag_command(self, id: str, key: str, value: str) -> str:
        return commands.label(id, key, value)

    def keep_disk_command(self, instance: str, disk: str) -> str:
        return commands.keep_disk(instance, self._found[instance].takes[disk])


def _some(ids: list[str], found: Inventory) -> str:
    return f"{found[ids[0]]} and {len(ids) - 1} more" if ids[1:] else str(found[ids[0]])

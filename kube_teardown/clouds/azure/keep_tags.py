"""Writes the keep tag. A tag that Azure refuses does not hold the teardown up, and is named in `not_checked`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from kube_teardown.clouds.azure import commands, kinds
from kube_teardown.clouds.azure.client import Client
from kube_teardown.clouds.azure.failures import LockedError
from kube_teardown.clouds.azure.inventory import Inventory
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.clouds.keep_tag import PLAIN_KEEP_TAG
from kube_teardown.errors import BlockedError

TAGGED = (kinds.DISK, kinds.ADDRESS, kinds.PRIVATE_LINK)
"""Never a load balancer: the tag would keep every Service on it, a neighbour's too."""


class KeepTags:
    """Tries each tag once: a list may not show it for a while, and a controller that lives may take it off again."""

    def __init__(self, client: Client):
        self._client = client
        self._tried: dict[tuple[str, str], str] = {}
        """By id and value, why it was refused. Empty if it was written."""

    def is_due(self, resource: Resource, value: str) -> bool:
        return resource.kind in TAGGED and (resource.id, value) not in self._tried

    def write(self, resource: Resource, value: str) -> None:
        path, cause = f"{resource.path}/providers/{kinds.TAGS.type}/default", ""
        body = {"operation": "Merge", "properties": {"tags": {PLAIN_KEEP_TAG: value}}}
        try:
            with suppress(GoneError):
                self._client.write("PATCH", kinds.TAGS, path, body)
        except DeniedError:
            cause = f"not allowed to {kinds.TAGS.type}/write"
        except LockedError:
            cause = "a lock forbids it"
        except BlockedError as error:
            if error.remedy:  # It is about the credentials or the time-out, and not about this tag.
                raise
            cause = error.reason.rstrip(".")
        self._tried[resource.id, value] = cause

    def unwritten(self, found: Inventory) -> Iterator[str]:
        """Yields one line for each cause and value, since the record has little room."""
        groups: dict[tuple[str, str], list[Resource]] = defaultdict(list)
        for (id, value), cause in sorted(self._tried.items()):
            if cause and id in found.by_id and found.by_id[id].tags.get(PLAIN_KEEP_TAG) != value:
                groups[cause, value].append(found.by_id[id])
        for (cause, value), (first, *others) in groups.items():
            what = f"{first.kind.name} {first.name}" + (f" and {len(others)} more" if others else "")
            yield (
                f"the tag {PLAIN_KEEP_TAG}={value} is not on {what} ({cause}), so a later run without this record will "
                f"not know what was kept. To write it on the first: {commands.tag(first, PLAIN_KEEP_TAG, value)}"
            )

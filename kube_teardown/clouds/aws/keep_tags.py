"""Writes the keep tag. A tag that AWS refuses does not hold the teardown up, and is named in `not_checked`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from kube_teardown.clouds.aws import kinds
from kube_teardown.clouds.aws.kind import Calls
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.clouds.keep_tag import KEEP_TAG
from kube_teardown.errors import BlockedError


class KeepTags:
    """Tries each tag once: a list may not show it for a while, and a controller that lives may take it off again."""

    def __init__(self, aws: Calls):
        self._aws = aws
        self._written: set[tuple[str, str]] = set()
        self._refused: dict[tuple[str, str], str] = {}
        """By id and value, why not."""
        self.needed: Collection[str] = ()
        """The values whose refusal is an error all the same."""

    def was_tried(self, id: str, value: str) -> bool:
        return (id, value) in self._written or (id, value) in self._refused

    def write(self, resource: AwsResource, value: str) -> None:
        kind = kinds.of(resource)
        try:
            with suppress(GoneError):
                kind.tag(self._aws, resource, KEEP_TAG, value)
        except BlockedError as error:
            is_denied = isinstance(error, DeniedError)
            # Any other error with a remedy is about the credentials or the time-out, and not about this tag.
            if value in self.needed or (error.remedy and not is_denied):
                raise
            cause = f"not allowed to {kind.tag_action}" if is_denied else error.reason.rstrip(".")
            self._refused[resource.id, value] = cause
        else:
            self._written.add((resource.id, value))

    def unwritten(self, found: Inventory, command: Callable[..., str]) -> Iterator[str]:
        """Yields one line for each cause and value, since the record has little room. `command` is `tag_command`."""
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for (id, value), cause in sorted(self._refused.items()):
            if id in found and found[id].tags.get(KEEP_TAG) != value:
                groups[cause, value].append(id)
        for (cause, value), (first, *others) in groups.items():
            what = f"{found[first]} and {len(others)} more" if others else found[first]
            yield (
                f"the tag {KEEP_TAG}={value} is not on {what} ({cause}), so a later run without this record will not "
                f"know what was kept. To write it: {command(first, KEEP_TAG, value, *others)}"
            )

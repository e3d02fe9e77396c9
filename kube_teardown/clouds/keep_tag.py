"""The tag with which a choice to keep outlives the record, in all clouds."""

from kube_teardown.clouds.resources import CloudResource, Role

KEEP_TAG = "kube-teardown.dev/keep"
PLAIN_KEEP_TAG = "kube-teardown-keep"
"""For a cloud that allows no slash in a key."""
_KEEPING = (KEEP_TAG, PLAIN_KEEP_TAG)
KEEP_TAGS = (*_KEEPING, "kube-teardown.dev/protect", "kube-teardown-protect")
CHOSEN = "true"
"""The user's choice. Nothing overrides it."""
RETAIN = "retain"
"""On a disk, it means what a `Retain` volume means: the disk stays, unless --delete-retained is given."""


def needed(deletes_orphans: bool) -> tuple[str, ...]:
    """The values without which a later run with the same options, and no record, would delete what was kept."""
    return (CHOSEN, RETAIN) if deletes_orphans else (CHOSEN,)


def says_retain(resource: CloudResource) -> bool:
    """A snapshot may have its disk's tags. On anything else, `retain` is just another value than `false`."""
    return resource.role in (Role.DISK, Role.SNAPSHOT) and any(_retains(resource, key) for key in _KEEPING)


def choice_on(resource: CloudResource) -> str | None:
    """Returns the key of the tag with which the user keeps or protects the resource."""
    keys = (key for key in KEEP_TAGS if not (says_retain(resource) and _retains(resource, key)))
    return next((key for key in keys if _value(resource, key) != "false"), None)


def lacks(resource: CloudResource, value: str) -> bool:
    """Whether writing this value would make the resource safer. So `true` is never weakened to `retain`."""
    return not choice_on(resource) and not (value == RETAIN and says_retain(resource))


def _retains(resource: CloudResource, key: str) -> bool:
    return key in _KEEPING and _value(resource, key) == RETAIN


def _value(resource: CloudResource, key: str) -> str:
    return resource.tags.get(key, "false").strip().lower()

"""Applies ManagedClusters, with their finalizers."""

from collections.abc import Callable, Iterator

from kube_teardown.clusters import due, managed, notes
from kube_teardown.clusters.managed import MANAGED_CLUSTERS, ManagedCluster, ManagedRecord
from kube_teardown.clusters.manifests import Manifest
from kube_teardown.clusters.record import GATED_STEPS
from kube_teardown.clusters.target import Target
from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.errors import ApiError

# An export of a half-finished teardown carries its notes, which are not true of a new record.
_USERS_OWN = (notes.PROTECT, notes.KEPT_STEPS.key)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def register(
    api: Api, manifests: list[Manifest], warn: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[str, str]]:
    """Yields each target with what became of it. The server checks them all before the first is applied."""
    if not api.version(MANAGED_CLUSTERS):
        raise BadInputError(managed.NOT_INSTALLED)
    checked = [_check(api, manifest) for manifest in manifests]
    for before, body in checked:
        after = api.apply(MANAGED_CLUSTERS, body)
        record = ManagedRecord(Target("managed", after.name), api, after)
        yield str(record.target), managed.change(before, after)
        if (reason := due.why_due(record)) and not due.is_protected(record):
            warn(f"{record.target} is due now, and the next sweep deletes it: {reason}")


def _check(api: Api, manifest: Manifest) -> tuple[ManagedCluster | None, Body]:
    before = api.get(MANAGED_CLUSTERS, manifest.metadata.name)
    if before and before.terminating:
        raise RefusedError(f"{before} is being deleted; finish that, or `teardown release` it, first")
    body = manifest.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
    metadata = body["metadata"]
    ours = [notes.PREFIX + step for step in GATED_STEPS]
    metadata["finalizers"] = list(dict.fromkeys([*manifest.metadata.finalizers, *ours]))
    annotations = {
        key: value
        for key, value in manifest.metadata.annotations.items()
        if key in _USERS_OWN or not (key.startswith(notes.PREFIX) or key == _LAST_APPLIED)
    }
    if annotations or "annotations" in metadata:
        metadata["annotations"] = annotations
    try:
        api.apply(MANAGED_CLUSTERS, body, dry_run=True)
    except ApiError as error:
        if error.status in (400, 422):
            raise BadInputError(str(error)) from None
        raise
    return before, body

"""Applies our CRD, and ManagedClusters with their finalizers."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from kube_teardown.errors import BadInputError, RefusedError, TransientError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import CRDS
from kube_teardown.kube.errors import ApiError
from kube_teardown.kube.objects import Object
from kube_teardown.tables import order
from kube_teardown.targets import crd, due, expiry, extension, formats, managed, notes, signs
from kube_teardown.targets.managed import MANAGED_CLUSTERS, ManagedCluster
from kube_teardown.targets.manifests import Manifest

# An export of a half-finished teardown carries its notes, which are not true of a new record.
_USERS_OWN = (signs.PROTECT, notes.KEPT_STEPS.key)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def install(api: Api) -> str:
    """Applies the CRD, and waits until it is served. Returns `created`, `updated` or `unchanged`."""
    before = api.get(CRDS, MANAGED_CLUSTERS.resource)
    after = api.apply(CRDS, crd.definition())
    for _ in range(300):  # Discovery cannot be watched.
        api.forget_discovery()
        if api.version(MANAGED_CLUSTERS):
            return _change(before, after)
        api.ctx.sleep(0.1)
    raise TransientError(f"{after} was applied, but is not served yet; run this again")


def _change(before: Object | None, after: Object) -> str:
    if before is None:
        return "created"
    return "unchanged" if before.metadata == after.metadata else "updated"


def register(
    api: Api, manifests: list[Manifest], warn: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[str, str]]:
    """Yields each target with what became of it. The server checks them all before the first is applied."""
    if not api.version(MANAGED_CLUSTERS):
        raise BadInputError(managed.NOT_INSTALLED)
    checked = [(*_check(api, manifest), _extended_until(manifest)) for manifest in manifests]
    for before, body, until in checked:
        record = managed.record_of(api, api.apply(MANAGED_CLUSTERS, body))
        if until and until > api.transport.now():
            extension.store(record, until)  # Not in the body, or the next file without it would take it away.
        yield str(record.target), _change(before, record.obj)
        if (reason := due.why_due(record)) and not due.is_protected(record):
            warn(f"{record.target} is due now, and the next sweep deletes it: {reason}")


def users_own(annotations: Mapping[str, str]) -> dict[str, str]:
    """The annotations that a new record takes over from an old one."""
    return {
        key: value
        for key, value in annotations.items()
        if key in _USERS_OWN or not (key.startswith(notes.PREFIX) or key == _LAST_APPLIED)
    }


def _extended_until(manifest: Manifest) -> datetime | None:
    try:
        return max(expiry.extensions(manifest.metadata.annotations).values(), default=None)
    except BadInputError as error:
        raise BadInputError(f"ManagedCluster {manifest.metadata.name}: {error}") from None


def _check(api: Api, manifest: Manifest) -> tuple[ManagedCluster | None, Body]:
    before = api.get(MANAGED_CLUSTERS, manifest.metadata.name)
    if before and before.terminating:
        raise RefusedError(f"{before} is being deleted; finish that, or `teardown release` it, first")
    body = manifest.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
    metadata = body["metadata"]
    ours = [notes.PREFIX + step for step in order.with_finalizer()]
    metadata["finalizers"] = list(dict.fromkeys([*manifest.metadata.finalizers, *ours]))
    annotations = users_own(manifest.metadata.annotations)
    annotations |= formats.stamp_for(order.with_finalizer())
    if annotations or "annotations" in metadata:
        metadata["annotations"] = annotations
    try:
        api.apply(MANAGED_CLUSTERS, body, dry_run=True)
    except ApiError as error:
        managed.refuse_if_crd_lacks_cloud(error, manifest.metadata.name, manifest.spec)
        if error.status == 422 and "spec.ttl" in str(error):  # The manifest's own check has passed it.
            raise BadInputError(
                f"ManagedCluster {manifest.metadata.name}: the installed CRD is an older release's, and takes no ttl "
                f"like {manifest.spec.ttl}; run `teardown install`, or write the ttl in hours"
            ) from None
        if error.status in (400, 422):
            raise BadInputError(str(error)) from None
        raise
    return before, body

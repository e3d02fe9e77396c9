"""What would stop Cluster API, or lead it to delete what is kept: pauses, hooks, and its providers' objects."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.core import NAMESPACES, LabelSelector
from kube_teardown.kube.discovery import find_kind
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.systems.cluster_api.clusters import GROUP, PAUSED, VERSIONS, ApiCluster
from kube_teardown.targets.cluster import Cluster

HOOK = f".delete.hook.machine.{GROUP}"
COLLECTOR = f"aws.{GROUP}/external-resource-gc"
COLLECTING_KINDS = ("AWSCluster", "AWSManagedControlPlane")
OFF = ("0", "f", "F", "false", "False", "FALSE")
DELETE_HOOK = "BeforeClusterDelete"
OK_TO_DELETE = f"runtime.{GROUP}/ok-to-delete"


class _Hook(Model):
    hook: str = ""


class _Handler(Model):
    name: str = ""
    request_hook: _Hook = Field(default_factory=_Hook)


class _Handlers(Model):
    handlers: tuple[_Handler, ...] | None = None


class _Reach(Model):
    namespace_selector: LabelSelector = Field(default_factory=LabelSelector)


class Extension(Object):
    spec: _Reach = Field(default_factory=_Reach)
    status: _Handlers = Field(default_factory=_Handlers)


EXTENSIONS = Kind("ExtensionConfig", f"runtime.{GROUP}", "extensionconfigs", Extension, VERSIONS)


def hooks(obj: Object) -> list[str]:
    return sorted(key for key in obj.annotations if key.partition("/")[0].endswith(HOOK))


def explained(finding: Finding) -> Finding:
    """Adds to the finding what keeps Cluster API from deleting its object: a pause or a hook."""
    if (obj := finding.obj) and PAUSED in obj.annotations:
        cause = f"it has the annotation {PAUSED}, so Cluster API does not delete it"
        finding.problem, finding.veto = (cause, "") if obj.terminating else ("", cause)
        finding.remedy = f"If it should go: {finding.kubectl('annotate', f'{PAUSED}-')}"
    elif obj and obj.terminating and hooks(obj):
        finding.problem = f"Cluster API waits for the hook {', '.join(hooks(obj))}"
        finding.remedy = "The hook's owner removes that annotation when its work is done; see that it is running."
    return finding


def parts(cluster: Cluster, namespace: str, refs: Iterable[Reference | None], view: View) -> Iterator[Finding]:
    """The providers' objects that the references name. They go with their owners, unless they are paused."""
    api, named = cluster.management, {(ref.group, ref.kind, ref.name) for ref in refs if ref}
    for group, name in sorted({key[:2] for key in named}):
        if kind := find_kind(api, group, name):
            with cluster.if_permitted("pauses and protections on the providers' objects", "list", kind):
                listed = (obj for obj in view.list(api, kind, namespace) if (group, name, obj.name) in named)
                yield from [explained(findings.wait(api, obj, "it goes with its owner")) for obj in listed]


def collector(cluster: Cluster, obj: ApiCluster, view: View) -> Finding | None:
    """The AWS provider's object, with a veto if it would delete a kept load balancer along with the Cluster."""
    refs = (obj.spec.control_plane_ref, obj.spec.infrastructure_ref)
    if not (ref := next((ref for ref in refs if ref and ref.kind in COLLECTING_KINDS), None)):
        return None
    found = next(parts(cluster, obj.namespace, [ref], view), None)
    if found and found.obj and found.obj.annotations.get(COLLECTOR) in OFF:
        return found
    finding = found or Finding(ref.kind, ref.name, "wait", obj.namespace)
    finding.veto = "a load balancer is kept, and Cluster API's AWS provider would delete it with the Cluster"
    finding.remedy = (
        f"Switch that off: {finding.kubectl('annotate', '--overwrite', f'{COLLECTOR}=false')}"
        if found
        else f"Set its annotation {COLLECTOR} to false, and allow us to list that kind and see it."
    )
    return finding


def delete_hooks(cluster: Cluster, obj: ApiCluster, view: View) -> list[str]:
    """The extensions that Cluster API asks only when the Cluster is deleted, and so after its volumes and workers."""
    if not obj.spec.topology or obj.terminating or OK_TO_DELETE in obj.annotations:
        return []
    api, found, namespace = cluster.management, [], None
    with cluster.if_permitted(f"whether an extension has the hook {DELETE_HOOK}", "list", EXTENSIONS):
        found = [
            (extension, handler)
            for extension in view.list(api, EXTENSIONS)
            for handler in extension.status.handlers or ()
            if handler.request_hook.hook == DELETE_HOOK
        ]
    with cluster.if_permitted(f"whether {DELETE_HOOK} applies to the Cluster's namespace", "get", NAMESPACES):
        namespace = api.get(NAMESPACES, obj.namespace) if found else None
    return [
        f"{handler.name} of {extension}"
        for extension, handler in found
        if not namespace or extension.spec.namespace_selector.matches(namespace.labels)
    ]

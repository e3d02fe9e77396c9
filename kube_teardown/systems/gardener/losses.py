"""What Gardener's own clean-up would destroy or orphan, although it is to be kept or nobody asked to delete it."""

from collections.abc import Callable, Iterator

from pydantic import Field

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.gate.rows import listed
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NAMESPACES, SNAPSHOTS, Claim, Snapshot, Volume
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.operators.operator import External, Key
from kube_teardown.operators.survey import Survey
from kube_teardown.systems.gardener.shoots import Shoot
from kube_teardown.targets import signs

_RETAIN = "Retain"


class _ContentSpec(Model):
    deletion_policy: str = ""
    volume_snapshot_ref: Reference = Field(default_factory=Reference)


class _ContentStatus(Model):
    snapshot_handle: str = ""


class SnapshotContent(Object):
    spec: _ContentSpec = Field(default_factory=_ContentSpec)
    status: _ContentStatus = Field(default_factory=_ContentStatus)


CONTENTS = Kind("VolumeSnapshotContent", SNAPSHOTS.group, "volumesnapshotcontents", SnapshotContent)


def find(
    api: Api, shoot: Shoot, kept: list[Finding], remark: Callable[[str], None], is_emptied_first: bool = False
) -> list[Finding]:
    """Each has a veto. `api` is the Shoot's own server.

    `is_emptied_first` says that `external-resources` is still to delete the operators' objects that are not kept.
    """
    externals = _externals(api)
    operators, staying = {each.obj.uid for each in externals}, {each.identity for each in kept}
    if is_emptied_first:
        externals = [each for each in externals if each.is_cluster or each.obj.uid in staying]
    return [
        *_of_kept(api, shoot, [each for each in kept if each.identity not in operators], remark),
        *_of_snapshot_contents(api, shoot),
        *_of_operators(api, externals, remark),
    ]


def _of_kept(api: Api, shoot: Shoot, kept: list[Finding], remark: Callable[[str], None]) -> Iterator[Finding]:
    volumes = {each.name: each.obj for each in kept if isinstance(each.obj, Volume)}
    outlived = []
    for each in kept:
        assert each.obj
        obj, reason = each.obj, each.reason.partition("; first: ")[0]
        doomed = f"it is to be kept ({reason}), but Gardener deletes every {each.kind} of a Shoot"
        if isinstance(obj, Volume):
            yield from _in_the_resource_group(api, shoot, obj, obj.disk)
        elif isinstance(obj, Snapshot):
            yield _veto(
                api,
                obj,
                "Gardener deletes every volume snapshot of a Shoot",
                "To keep the data, first set deletionPolicy: Retain on its VolumeSnapshotContent.\n"
                f"Then, or if it should go: {api.command(obj, 'delete')}",
            )
        elif obj.type.resource == CONTENTS.resource:
            continue  # Its deletionPolicy decides.
        elif not isinstance(obj, Claim):
            yield _veto(api, obj, doomed, "Move what it serves to another cluster, and then stop keeping it.")
        elif not (volume := volumes.get(obj.spec.volume_name)):
            yield _veto(api, obj, f"{doomed}, and it has no volume", "Stop keeping it, or delete it.")
        elif volume.spec.persistent_volume_reclaim_policy != _RETAIN:
            retain = api.command(volume, "patch", "-p", signs.RETAIN_AND_KEEP)
            yield _veto(api, obj, f"{doomed}, and its disk would go with it", f"To keep the disk alone: {retain}")
        else:
            outlived.append(str(obj))
    if outlived:
        remark(f"Gardener deletes the kept claims too; what stays is their Retain disks: {listed(outlived)}")


def _of_snapshot_contents(api: Api, shoot: Shoot) -> Iterator[Finding]:
    named = {(each.namespace, each.name) for each in api.list(SNAPSHOTS.metadata_only)}
    for content in api.list(CONTENTS):
        ref = content.spec.volume_snapshot_ref
        if content.spec.deletion_policy == _RETAIN:
            yield from _in_the_resource_group(api, shoot, content, content.status.snapshot_handle)
        elif not content.terminating and (ref.namespace, ref.name) not in named:
            retain = api.command(content, "patch", "--type=merge", '-p={"spec":{"deletionPolicy":"Retain"}}')
            yield _veto(api, content, "Gardener deletes it, and its snapshot with it", f"To keep that: {retain}")


def _in_the_resource_group(api: Api, shoot: Shoot, obj: Object, handle: str) -> Iterator[Finding]:
    """On Azure, a Shoot has a resource group of its own. A file share's handle begins with its group, if with any."""
    group, handle = shoot.status.technical_id.lower(), handle.lower()
    is_inside = f"/resourcegroups/{group}/" in handle or handle.startswith((f"{group}#", "#"))
    if shoot.spec.provider.type == "azure" and is_inside:
        yield _veto(
            api,
            obj,
            f"its data is to stay, but Gardener deletes the resource group {group} with all that is in it",
            "Copy the data to another resource group if it is needed. Then delete this object, and any claim on it.",
        )


def _externals(api: Api) -> list[External]:
    """Those that a known operator acts on when their objects are deleted."""
    survey = Survey(api, is_patient=True, is_signed=lambda _: False)
    for kind, error in survey.unread.items():
        if survey.is_needed(kind):
            raise error
    found = survey.externals({each.name: each for each in api.list(NAMESPACES)} if survey.objects else {})
    return [each for each in found if each.is_cluster or each.operator.deletes]


def _of_operators(api: Api, externals: list[External], remark: Callable[[str], None]) -> Iterator[Finding]:
    if left := [str(each.obj) for each in externals if each.retained]:
        remark(f"as their policies ask, what these own outside the cluster stays: {listed(left)}")
    owners = {ref.uid for each in externals for ref in each.obj.metadata.owner_references}
    parents = {each.parent for each in externals}
    for external in (each for each in externals if not each.retained):
        obj, leaving = external.obj, external.operator.leaving
        if external.is_wrapper and (obj.uid in owners or Key.of(obj) in parents):
            continue  # Its parts speak for themselves.
        orphan = (
            f"To leave that instead: {api.command(obj, 'annotate', '--overwrite', leaving)}"
            if leaving
            else "To leave that instead, first orphan it or move it, in the operator's own way."
        )
        yield _veto(
            api,
            obj,
            f"through {external.operator.name} it owns something outside the cluster, "
            "which Gardener would delete or orphan along with its CRD",
            f"To delete it with what it owns: {api.command(obj, 'delete')}\n{orphan}",
        )


def _veto(api: Api, obj: Object, cause: str, remedy: str) -> Finding:
    finding = findings.keep(api, obj, cause)
    finding.veto, finding.remedy = cause, remedy
    return finding

"""Snapshots and backups, whose data lies outside the cluster and outlasts it. They are only ever named."""

import re

from kube_teardown.kube.objects import Object
from kube_teardown.operators.operator import External, Key, Operator, Surroundings, text

KEPT = "snapshots and backups are kept"
_HANDLES = (
    "status.snapshotHandle",
    "status.volumeGroupSnapshotHandle",
    "spec.source.snapshotHandle",
    "status.providerSnapshotID",
    "status.snapshotID",
    "status.backupId",
    "status.url",
    "status.destination",
    "status.destinationPath",
)
_ACCESS = re.compile(r"(?<=//)[^/@]*:[^/]*@|\?.*")
"""The parts of a URL that may hold a password or a signature."""


class Backups(Operator):
    name = "its backup tool"
    resources = (
        r"volume(group)?snapshotcontents\.(group)?snapshot\.storage\.k8s\.io"
        r"|(?!scheduled|podvolume)\w*backups\..*"
    )
    deletes = False

    def describe(self, obj: Object, around: Surroundings) -> External:
        external = External(obj, self, _ACCESS.sub("", text(obj, *_HANDLES)), spared=KEPT)
        if name := text(obj, "spec.volumeSnapshotRef.name"):
            namespace = text(obj, "spec.volumeSnapshotRef.namespace")
            external.needed_by = (Key(obj.type.group, "VolumeSnapshot", namespace, name),)
        return external


OPERATOR = Backups()

"""A kind cluster as a control plane."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, suppress

from kube_teardown.errors import BadInputError, BlockedError, LostError, RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube.errors import CutOffError, UnreachableError
from kube_teardown.kube.view import View
from kube_teardown.systems.kind import containers, program
from kube_teardown.systems.kind.containers import StoppedClusterError
from kube_teardown.systems.kind.program import ProgramError
from kube_teardown.systems.kind.stopped import UNREAD, StoppedCluster
from kube_teardown.systems.kind.target import KindRecord
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import identity
from kube_teardown.targets.control_plane import ControlPlane
from kube_teardown.targets.notes import Notes


class ControlPlanes(ControlPlane):
    @property
    def _name(self) -> str:
        return self.cluster.target.name

    def guard(self) -> Notes:
        """Refuses a ManagedCluster that is not on this machine, since kind knows only the clusters that are."""
        if self.cluster.record.in_workload:
            self._refuse_to_keep_unread_volumes()
            return {}
        if self._name in program.clusters(self.cluster.ctx):
            self._refuse_to_keep_unread_volumes()
            return self._refuse_another()
        absent = f"`kind get clusters` does not list {self._name} on this machine"
        if self._workload_uid():
            raise RefusedError(f"{absent}, yet the cluster answers; run this where it was made")
        return {notes.NOT_CHECKED: [f"the control plane: {absent}"]}

    def explain_loss(self) -> None:
        with suppress(ProgramError):
            containers.connect(self.cluster.ctx, self._name).transport.close()

    def find(self, view: View) -> Iterator[Finding]:
        if self._name in program.clusters(self.cluster.ctx):
            yield Finding("KindCluster", self._name, "delete", act=self._delete)

    def _refuse_to_keep_unread_volumes(self) -> None:
        cluster = self.cluster
        if not cluster.has_workload and cluster.keeps("volumes") and cluster.record.is_pending("volumes"):
            raise RefusedError(
                f"the volumes of the kind cluster {self._name} are to be kept, but they cannot be looked at, and "
                "those in its containers would go with it; start it, and run again without --workload-gone"
            )

    def _workload_uid(self) -> str:
        """The UID that the record's kubeconfig leads to. Empty if the cluster does not answer."""
        try:
            return identity(self.cluster.workload).uid if self.cluster.has_workload else ""
        except (BlockedError, UnreachableError):
            return ""

    def _refuse_another(self) -> Notes:
        """Returns the proof, for a later run that can no longer ask the cluster."""
        cluster = self.cluster
        try:
            api = containers.connect(cluster.ctx, self._name)
        except StoppedClusterError as stopped:
            if cluster.has_workload:
                raise (self._another() if self._workload_uid() else stopped) from None
            return {**self._prove_by(stopped.authority(cluster.ctx)), notes.NOT_CHECKED: [UNREAD]}
        authority = api.transport.server.authority.strip()
        try:
            with closing(api.transport):
                uid = identity(api).uid
        except UnreachableError as error:
            if cluster.has_workload or isinstance(error, CutOffError):
                raise
            return self._prove_by(authority)
        noted = cluster.record.noted(notes.KIND_AUTHORITY)
        is_pinned_elsewhere = noted and _digest(authority) not in noted
        if is_pinned_elsewhere or uid not in (cluster.record.noted(notes.WORKLOAD_UID) or {self._workload_uid()}):
            raise self._another()
        return {notes.KIND_AUTHORITY: [_digest(authority)] if authority else []}

    def _prove_by(self, theirs: bytes) -> Notes:
        """Refuses unless the record trusts this certificate authority of kind's cluster, or has noted it."""
        record, ours = self.cluster.record, self._authority()
        noted = record.noted(notes.KIND_AUTHORITY)
        if not (theirs and (ours or noted)):
            lacking = "the record's kubeconfig is gone or trusts none" if theirs else "that of kind's cannot be read"
            raise RefusedError(
                f"only its name shows that kind's cluster {self._name} is that of {record}, so it is left alone: "
                f"a certificate authority would prove it, but {lacking}. If it is that cluster, stop it if it runs, "
                f"delete it with `teardown delete kind/{self._name} --workload-gone`, and then run this again"
            )
        # The note comes first: the Secret may have been renewed for a namesake since.
        if not (_digest(theirs) in noted if noted else theirs in ours):
            raise self._another()
        return {notes.KIND_AUTHORITY: [_digest(theirs)]}

    def _authority(self) -> bytes:
        """The certificates that the record's kubeconfig trusts. Empty if that is gone."""
        try:
            return self.cluster.server.authority
        except (LostError, BadInputError):
            return b""

    def _another(self) -> RefusedError:
        return RefusedError(f"kind's cluster {self._name} is not that of {self.cluster.record}, and is left alone")

    def _refuse_if_started(self) -> None:
        with suppress(StoppedClusterError):
            containers.connect(self.cluster.ctx, self._name).transport.close()
            raise RefusedError(f"the kind cluster {self._name} has been started; run again without --workload-gone")

    def _delete(self) -> None:
        cluster = self.cluster
        if isinstance(cluster.record, KindRecord):
            # Both live on the server that is about to go.
            cluster.record.leave()
            cluster.lock.release()
        elif isinstance(cluster, StoppedCluster):
            self._refuse_if_started()
        else:
            self._refuse_another()
        program.delete(cluster.ctx, self._name, cluster.options.kubeconfig)


def _digest(authority: bytes) -> str:
    return hashlib.sha256(authority).hexdigest()[:24]

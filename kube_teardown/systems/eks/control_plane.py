"""An EKS cluster as a control plane, for `eks/` and for a record that names one."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from kube_teardown.clouds.aws.eks_identity import is_same_server
from kube_teardown.clouds.aws.kind import Json
from kube_teardown.clouds.aws.resources import ids_in
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.errors import BadInputError, BlockedError, LostError, RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube.core import NODES, Exposed
from kube_teardown.kube.view import View
from kube_teardown.spec import ClusterSpec
from kube_teardown.systems.eks import access, guards, in_the_vpc, remains, trail
from kube_teardown.systems.eks.api import NEEDS_CLOUD, Eks, eks_of, settings_of
from kube_teardown.systems.eks.parts import Parts
from kube_teardown.systems.eks.record import EksRecord
from kube_teardown.targets import formats, notes
from kube_teardown.targets.control_plane import ControlPlane, WayIn
from kube_teardown.targets.notes import Notes

CLOCK_SKEW = timedelta(seconds=30)
AUTO_MODE = "that kept load balancers outlast the cluster: Auto Mode deletes its own with it, whoever deletes that"


class ControlPlanes(ControlPlane):
    polls = leaves_remains = True

    @property
    def _eks(self) -> Eks:
        return eks_of(self.cluster)

    @classmethod
    def check_spec(cls, spec: ClusterSpec, name: str, origin: str) -> None:
        if not (spec.cloud and spec.cloud.aws):
            raise BadInputError(f"{origin}: {NEEDS_CLOUD}")

    def way_in(self) -> WayIn:
        if not (described := self._eks.describe()):
            remedy = "Run again with --workload-gone, to clean up what it left."
            raise LostError(f"{self._eks} does not exist", remedy, "EksCluster", self._eks.name)
        return access.way_in(self._eks, described)

    def guard(self) -> Notes:
        cluster, eks = self.cluster, self._eks
        if not (described := self._checked()):
            if cluster.uses_workload:
                raise RefusedError(f"{eks} does not exist, yet the cluster answers; check spec.cloud.aws")
            return {}
        self._prove(described)
        if not (eks.settings.vpc_id or cluster.was_emptied or cluster.record.noted(notes.HOSTED_MARK)):
            pages = cluster.workload.pages(NODES) if cluster.uses_workload else ()
            nodes = ids_in((node.spec.provider_id for page, _ in pages for node in page), "i")
            in_the_vpc.refuse_if_name_is_shared(eks, described, nodes)
        is_ours_to_delete = not cluster.keeps_control_plane and described["status"] != "DELETING"
        unchecked = [*guards.refuse_if_in_a_stack(eks), *remains.used_by(described)] if is_ours_to_delete else []
        if cluster.keeps_control_plane and self._keeps_what_auto_mode_takes(described):
            unchecked.append(AUTO_MODE)
        return {notes.HOSTED_MARK: [eks.mark], notes.NOT_CHECKED: unchecked}

    def _keeps_what_auto_mode_takes(self, described: Json) -> bool:
        if not (in_the_vpc.takes_load_balancers(described) and self.cluster.uses_workload):
            return False
        is_tagged = any(each.kind == "LoadBalancer" for each in in_the_vpc.vetoes(self._eks, described))
        return is_tagged or self.cluster.keeps("load-balancers") or any(isinstance(f.obj, Exposed) for f in self.kept())

    def guard_cloud(self, view: View) -> None:
        if described := self._checked():
            self._prove(described)

    def workers(self) -> list[Finding]:
        return self._parts(self._checked())

    def find(self, view: View) -> Iterator[Finding]:
        if not (described := self._checked()):
            yield from self._log_groups()
            return
        if not (self.cluster.has_workload and self.cluster.record.is_pending("nodes")):
            yield from self._parts(described)  # Someone may have made one since `nodes`.
        finding = Finding("EksCluster", self._eks.name, "delete", stage=1, external_id=described["arn"])
        if described["status"] == "DELETING":
            finding.reason = "EKS is deleting it"
        else:
            finding.act = self._delete
            yield from self._log_groups()
            yield from (vetoes := list(in_the_vpc.vetoes(self._eks, described)))
            for id in set(in_the_vpc.security_groups(described)) - {each.name for each in vetoes}:
                yield Finding("SecurityGroup", id, "wait", reason="it goes with the cluster", stage=1, external_id=id)
        yield finding

    def depends_on(self, view: View) -> Iterator[Finding]:
        if self.cluster.uses_workload and in_the_vpc.takes_load_balancers(self._eks.describe() or {}):
            for finding in (each for each in self.kept() if isinstance(each.obj, Exposed)):
                finding.veto = f"it is kept ({finding.reason}), but Auto Mode deletes load balancers with the cluster"
                finding.remedy = "Move what it serves elsewhere, and stop keeping it."
                yield finding

    def ending_instances(self, view: View) -> Iterator[str]:
        if described := self._eks.describe():
            yield from in_the_vpc.ending_instances(self._eks, described)

    def own_resources(self) -> list[str]:
        return in_the_vpc.security_groups(self._eks.describe() or {})

    def wrap_up(self) -> None:
        cluster, eks = self.cluster, self._eks
        assert cluster.spec.cloud
        assert cluster.spec.cloud.aws
        if cluster.stored and not cluster.record.in_workload:
            return
        for vpc in {each.vpc for each in trail.read(eks)} & {cluster.spec.cloud.aws.vpc_id}:
            try:
                trail.remove(eks, vpc)
            except DeniedError:
                line = f"our tags {notes.PREFIX}eks.* stay on {vpc}: not allowed to ec2:DeleteTags"
                cluster.record.remember({notes.NOT_CHECKED: [line]})

    def _checked(self) -> Json | None:
        """The cluster as it is now. Refuses if it is another, or if anything about it bars a teardown."""
        if described := self._eks.describe():
            guards.refuse_if_barred(self._eks, described, self.cluster.keeps_control_plane)
        return described

    def _prove(self, described: Json) -> None:
        """Refuses unless the cluster of that name is the one that a record elsewhere was made for."""
        cluster, eks, record = self.cluster, self._eks, self.cluster.stored
        if not record or record.in_workload or record.noted(notes.HOSTED_MARK):
            return
        if formats.was_begun(record.annotations):
            raise RefusedError(
                f"the teardown of {record} began before it named {eks}, so nothing was checked for that; "
                "take spec.controlPlane out to finish it, and then delete the cluster with eks/REGION/NAME"
            )
        if cluster.options.workload_gone and described["status"] not in ("DELETING", "FAILED"):
            raise RefusedError(f"--workload-gone was given, but {eks} is {described['status']}; run without it")
        if ref := cluster.spec.kubeconfig_secret_ref:
            if not is_same_server(described, cluster.server):
                raise RefusedError(
                    f"the kubeconfig in Secret {ref} does not have the endpoint and the certificate authority of "
                    f"{eks}. Check clusterName. If it is right, leave kubeconfigSecretRef out: EKS needs none"
                )
        elif (born := record.obj.metadata.creation_timestamp) and described["createdAt"] > born + CLOCK_SKEW:
            raise RefusedError(
                f"{eks} was created at {described['createdAt']:%F %T %z}, after {record}, so it may be another of the "
                f"same name. If it is the one, `teardown release {cluster.target}` and register it again"
            )

    def _parts(self, described: Json | None) -> list[Finding]:
        if not described or described["status"] == "DELETING":
            return []
        parts = Parts(self._eks)
        used = (line for _, part in parts.found for line in remains.used_by(part))
        self.unchecked |= {*parts.not_checked, *used}
        return list(parts.findings(self._checked))

    def _log_groups(self) -> list[Finding]:
        with suppress(DeniedError):
            return list(remains.log_groups(self._eks))
        self.unchecked.add(remains.UNASKED_LOGS)
        return []

    def _delete(self) -> None:
        cluster, eks, record = self.cluster, self._eks, self.cluster.record
        if not (described := self._checked()):
            return
        if isinstance(record, EksRecord) and not record.gone:
            self._leave_trail(settings_of(described, eks.settings).vpc_id)
            # Both live on the server that is about to go.
            record.leave()
            cluster.lock.release()
        with suppress(GoneError):
            if self._checked():
                eks.client.call("eks", "delete_cluster", name=eks.name)

    def _leave_trail(self, vpc: str | None) -> None:
        record = self.cluster.record
        try:
            if vpc:
                trail.write(self._eks, vpc, {note: record.noted(note) for note in trail.NOTES})
        except BlockedError as error:
            if not isinstance(error, DeniedError) and error.remedy:  # The credentials or the time-out.
                raise
            self.remark(f"if this run is cut off now, the next will not know what it left: {error}")

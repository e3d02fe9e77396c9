"""What the cluster owns in the cloud and its controllers left, while the credentials still exist."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from kube_teardown import clouds
from kube_teardown.clouds import protocol
from kube_teardown.clouds.dns.records import Dns
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.marks import LOOKED
from kube_teardown.errors import BlockedError, NoAnswerError, TeardownError, TransientError
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.gate import forcing
from kube_teardown.gate.step import Step, Steps
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NODES, SERVICES, Exposed
from kube_teardown.kube.errors import AdmissionError, UnavailableError
from kube_teardown.kube.view import View
from kube_teardown.lazy import asked_once
from kube_teardown.machines.lookup import systems_of
from kube_teardown.steps import dns_names, doomed_groups
from kube_teardown.steps.dns_records import DnsRecords
from kube_teardown.steps.retained_disks import RetainedDisks
from kube_teardown.targets import control_plane, formats, notes
from kube_teardown.targets.notes import OVERFLOW, Notes

UNASKED = "protections and keep tags in the cloud, which could not be asked before the in-cluster steps"
SAMPLE = 20
"""How many instances to look up when finding the cluster's network."""


class Cloud(Step):
    polls = True
    _was_asked = False
    """Whether the cloud answered `guard`."""
    _is_looking_ahead = _has_turn = False

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        self._dns_records = DnsRecords(self.cluster, lambda: self._dns)
        self._retained = RetainedDisks(self)

    def guard(self) -> Notes:
        """Notes what will be gone when this step's turn comes."""
        if not self.cluster.spec.cloud:
            if self._is_whole:
                doomed_groups.refuse_for_kept_disks(self.cluster, self.keeper)
            return {}
        found = [self._mark(), self._locate()]
        if self._is_whole:
            found.append(dns_names.settings(self.cluster))
        if self._was_asked:
            try:
                found.append(self._dns_records.witness(self._exposed(only_going=True)))
            except (BlockedError, TransientError) as error:
                self.remark(_unasked(error))
        return notes.merged(found)

    def _mark(self) -> Notes:
        """Reads what proves a resource to be this cluster's, in a cloud that has no tag for that."""
        assert self.cluster.spec.cloud
        unchecked: list[str] = []
        marks = (
            clouds.marks_of_cluster(self.cluster.spec.cloud, self.cluster.workload, unchecked)
            if self._is_whole
            else None
        )
        if marks is None:
            return {}
        self.record.remember({notes.CLUSTER_MARKS: marks})
        return {notes.CLUSTER_MARKS: marks, notes.NOT_CHECKED: unchecked, **formats.needing(notes.CLUSTER_MARKS)}

    def _locate(self) -> Notes:
        """Finds the cluster's network by its instances."""
        instances, running = self.record.noted(notes.INSTANCES), frozenset[str]()
        if self.record.needs_workload and not (instances and self.record.noted(notes.NETWORK)):
            sample = self._sample_instances()
            instances, running = instances or frozenset(sample), frozenset(filter(sample.get, sample))
        self.record.remember({notes.INSTANCES: instances})
        services = frozenset(address for each in self._exposed() if each.type is SERVICES for address in each.addresses)
        evidence = replace(
            self._evidence(),
            running=running,
            services=services,
            all_nodes=self._all_nodes(),
            nodes_were_just_read=self._is_whole,
        )
        try:
            network = self._ask_where(evidence)
        except (BlockedError, TransientError) as error:
            # What could not be seen may be alive, may need the keep tag, or may go with its group.
            if self.cluster.is_dead or self._must_answer:
                raise
            self.remark(_unasked(error))
            return {notes.INSTANCES: instances, notes.NOT_CHECKED: [UNASKED] if self.cluster.uses_workload else []}
        self._was_asked = True
        self.keeper.spare(self._cloud.spared())
        if not network:
            return {notes.INSTANCES: instances}
        proven = [name] if (name := self._cloud.proven_name()) else []
        return {notes.INSTANCES: instances, notes.NETWORK: [network], notes.CLOUD_NAME: proven, **self.to_note([])}

    def _ask_where(self, evidence: protocol.Evidence) -> str | None:
        cloud = self._cloud
        try:
            return cloud.locate(evidence)
        finally:
            self.cluster.cloud_identity = cloud.identity()

    @property
    def _must_answer(self) -> bool:
        """Whether nothing may go before the cloud has been asked."""
        cluster, cloud = self.cluster, self.cluster.spec.cloud
        ends_a_group = self.record.doomed_groups or (
            cloud and clouds.has_groups(cloud) and cluster.deletes_control_plane
        )
        is_in_time = self.record.needs_workload and not self.record.is_deleting_nodes
        return cluster.needs_keep_tags or bool(ends_a_group and is_in_time)

    @property
    def _is_whole(self) -> bool:
        return self.cluster.uses_workload and not self.record.is_deleting_nodes

    def _exposed(self, only_going: bool = False) -> list[Exposed]:
        if self._is_whole:
            with suppress(AdmissionError, UnavailableError):  # The step that needs that API names it.
                kept = self.keeper.look()
                return [each for each in kept.contents.exposed if not (only_going and kept.keeps(each))]
        return []

    def _all_nodes(self) -> frozenset[str]:
        """Only --delete-retained needs them, to tell a disk on one of them from a disk that a stranger has attached."""
        if not (self._is_whole and self.cluster.deletes_retained):
            return frozenset()
        return frozenset(node.spec.provider_id for page, _ in self.cluster.workload.pages(NODES) for node in page)

    def _sample_instances(self) -> dict[str, bool]:
        """Provider IDs, each with whether it is known to run."""
        if not self.cluster.has_workload:
            with View() as view:
                found = {m.provider_id: False for system in systems_of(self.cluster) for m in system.machines(view)}
        else:
            found = {node.spec.provider_id: node.status.ready for node in next(self.cluster.workload.pages(NODES))[0]}
        return {id: found[id] for id in islice(filter(None, found), SAMPLE)}

    def find(self, view: View) -> list[Finding]:
        if not self.cluster.spec.cloud:
            return []
        host, plane = control_plane.host(self.cluster), control_plane.own(self.cluster)
        if plane:
            plane.guard_cloud(view)
        spared = frozenset(id for system in control_plane.of(self.cluster) for id in system.instances(view))
        doomed = plane if self.cluster.deletes_control_plane else None
        ending = frozenset(doomed.ending_instances(view) if doomed else ())
        if not self._is_looking_ahead:
            self._retained.look()
        evidence = replace(
            self._evidence(),
            control_plane=spared,
            ending_with_control_plane=ending,
            ending_system=named.type if doomed and (named := self.cluster.spec.control_plane) else "",
            ending_name=doomed.name_in_tags() if doomed else "",
            host_is_gone=bool(host and host.is_gone(view)),
            may_poll=self._has_turn,
        )
        try:
            found = self._cloud.find(evidence)
            self.steps.binding.check_place(self._cloud.place(), self.report)
            if doomed and doomed.leaves_remains:  # What it should take along is judged once it has gone.
                theirs = {*ending, *doomed.own_resources()}
                found = [each for each in found if each.name not in theirs or each.veto or each.action != "keep"]
            if self.cluster.needs_keep_tags:
                for tagging in (each for each in found if each.action == "keep" and each.act):
                    tagging.stage = MAKE_SAFE
            # No DNS record can stop a teardown, and zones are slow to list.
            return found if self._is_looking_ahead else [*found, *self._dns_records.find(found)]
        except BlockedError:
            self._disconnect()  # Read the Secret again next time: the user may fix it.
            raise

    def find_remains(self, may_poll: bool) -> list[Finding]:
        """The second sweep, for `control-plane`. It leaves out what this step lists as kept, and still is."""
        try:
            found = self._cloud.find(replace(self._evidence(), control_plane_is_gone=True, may_poll=may_poll))
        except DeniedError as error:
            if self.cluster.spec.host:
                raise
            # A role that was given on the cluster's own resource group has gone with that group.
            self.record.remember({notes.NOT_CHECKED: [f"what the control plane's end left in the cloud: {error}"]})
            return []
        names, going = self.rows.names(), {each.identity for each in found if each.action != "keep"}
        self.rows.drop_kept(but=names.keys() - going)
        self.record.remember({notes.NOT_CHECKED: self._cloud.not_permitted()})
        return [each for each in found if each.outstanding or each.identity not in names]

    def prepare(self) -> None:
        self._has_turn = True
        if self.cluster.needs_keep_tags:  # A controller may have taken off a tag that `preflight` wrote.
            self._disconnect()

    def _disconnect(self) -> None:
        for connection in ("_cloud", "_dns"):
            self.__dict__.pop(connection, None)

    def to_note(self, found: list[Finding]) -> Notes:
        if not self.cluster.spec.cloud:
            return {}
        given_up = forcing.left_behind(self.record)
        cleared = [f.external_id for f in found if f.action == "delete" and f.external_id.lower() in given_up]
        unchecked = [*filter(None, [self._cloud.doubt()]), *self._cloud.not_permitted()]
        return {notes.NOT_CHECKED: unchecked, notes.CLEARED: cleared, **self._dns_records.to_note()}

    def to_forget(self, found: list[Finding]) -> Notes:
        return self._retained.to_forget(found)

    def wrap_up(self) -> None:
        """Only now, since a note cannot be taken back, and a later run might have been allowed more."""
        self.record.note({notes.NOT_CHECKED: self._not_checked()})

    def not_checked(self, reported: Collection[str]) -> list[str]:
        noted = self.record.noted(notes.NOT_CHECKED)
        return [line for line in self._not_checked() if line not in noted]

    def _not_checked(self) -> list[str]:
        return [*self._dns_records.not_checked(), *self._retained.not_checked]

    def look_ahead(self, look: Callable[[], object]) -> str:
        """Looks if the cloud answers. One that does not holds up only this step."""
        if self.cluster.spec.cloud and not self._was_asked and (host := control_plane.host(self.cluster)):
            with View() as view:  # This much of `find` needs no answer from the cloud.
                host.guard_cloud(view)
        own = self._dns_records, self._retained
        if self.steps.binding.is_bound:  # A saved plan is compared with a whole look, which must leave no trace.
            self._dns_records, self._retained = DnsRecords(self.cluster, lambda: self._dns), RetainedDisks(self)
        else:
            self._is_looking_ahead = True
        try:
            return super().look_ahead(look) if self._was_asked else ""
        except (BlockedError, TransientError) as error:
            if self._must_answer:
                raise
            return _unasked(error)
        finally:
            self._is_looking_ahead, (self._dns_records, self._retained) = False, own

    def existing(self, but: Api | None) -> dict[str, bool]:
        records = self._dns_records.existing(self.rows.names())
        names = {identity: name for identity, name in self.rows.names().items() if identity not in records}
        there = self._cloud.existing(set(names.values())) if names else set()
        return {identity: name in there for identity, name in names.items()} | records

    def conclude(self, found: list[Finding]) -> None:
        if self.cluster.spec.cloud:
            for text in filter(None, (self._dns_records.describe(), self._cloud.describe())):
                self.remark(text)

    @asked_once
    def _cloud(self) -> protocol.Cloud:
        assert self.cluster.spec.cloud
        return clouds.connect(self.cluster.spec.cloud, self.record.cloud_credentials(), self.ctx)

    @asked_once
    def _dns(self) -> Dns | None:
        assert self.cluster.spec.cloud
        return clouds.dns_of(self.cluster.spec.cloud, self._cloud)

    def _evidence(self) -> protocol.Evidence:
        cluster, noted = self.cluster, self.record.noted
        kept_disks, kept_load_balancers = noted(notes.KEPT_DISKS), noted(notes.KEPT_LOAD_BALANCERS)
        doomed, leaked = noted(notes.DOOMED_DISKS) - {OVERFLOW}, noted(notes.LEAKED_DISKS)
        marks = noted(notes.CLUSTER_MARKS) | noted(notes.BALANCER_MARKS)
        controllers_at_work = cluster.uses_workload and self.record.is_pending("load-balancers")
        return protocol.Evidence(
            network=min(noted(notes.NETWORK), default=None),
            nodes=noted(notes.INSTANCES) - {OVERFLOW},
            machines=noted(notes.MACHINES) - {OVERFLOW},
            nodes_stay=cluster.nodes_stay,
            needs_keep_tags=cluster.needs_keep_tags,
            is_dead=cluster.is_dead,
            was_emptied=cluster.was_emptied,
            control_plane_is_gone=cluster.is_dead,
            is_hosted=bool(cluster.spec.host),
            is_unseen=not (cluster.has_workload and self._was_asked),
            keep_load_balancers=cluster.keeps("load-balancers"),
            more_kept_load_balancers=OVERFLOW in kept_load_balancers,
            kept_load_balancers=kept_load_balancers,
            bound_groups=noted(notes.BOUND_GROUPS),
            keep_volumes=cluster.keeps("volumes"),
            more_kept_disks=OVERFLOW in kept_disks,
            doomed_disks=doomed,
            released_disks=doomed - leaked if notes.ALL_SEEN in leaked else frozenset(),
            kept_disks=kept_disks,
            retained_disks=self._retained.among(kept_disks),
            delete_retained=self._retained.may_go,
            delete_orphan_disks=cluster.options.delete_orphan_disks,
            proven_name=min(noted(notes.CLOUD_NAME), default=None),
            doomed_load_balancers=noted(notes.DOOMED_LOAD_BALANCERS) - {OVERFLOW},
            nodes_are_pending=self.record.is_pending("nodes"),
            doomed_claims=noted(notes.PENDING_CLAIMS) - {OVERFLOW},
            doomed_groups=self.record.doomed_groups,
            marks=marks - {OVERFLOW, LOOKED},
            more_marks=OVERFLOW in marks,
            balancers_are_unseen=not (LOOKED in marks or controllers_at_work),
            cluster_uid=min(cluster.uids, default=""),
            controllers_at_work=controllers_at_work,
        )


def _unasked(error: TeardownError) -> str:
    if isinstance(error, NoAnswerError):  # The time-out has passed, so there is no going on without the cloud.
        raise error
    return f"the cloud could not be asked beforehand: {error}"

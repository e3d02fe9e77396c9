"""Google Cloud as the `cloud` step sees it: checks the project, then says what is there."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial

from kube_teardown.clouds import keep_tag, policy, polling
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.gcp import commands, inventory, kinds, paths, twins
from kube_teardown.clouds.gcp.actions import GcpActions, Writes
from kube_teardown.clouds.gcp.client import Client
from kube_teardown.clouds.gcp.marks import Noted
from kube_teardown.clouds.gcp.operations import Operations
from kube_teardown.clouds.gcp.ownership import NEVER_ENDED, Judgement
from kube_teardown.clouds.gcp.resources import Inventory
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.policy import Verdict
from kube_teardown.clouds.protection import Protections
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.spec import GcpSpec

SAY_WHICH = "Name the project in spec.cloud.gcp.project."


class Gcp:
    """One cluster's part of Google Cloud. A new instance is always safe: all that proves is in the evidence."""

    def __init__(self, settings: GcpSpec, client: Client):
        self._settings, self._client = settings, client
        self._writes = Writes(Operations(client))
        self._polling = polling.Polling()
        self._found: Inventory = {}
        self._unlisted: list[str] = []
        self._project = ""
        self._network: str | None = None
        self._hosts: list[str] = []
        self._spared: dict[str, str] = {}
        self._doubt: str | None = None
        self._unseen: list[str] = []
        self._unseen_twin: list[str] = []
        self._refused: list[str] = []

    def locate(self, evidence: Evidence) -> str | None:
        found, _ = self._look(evidence)
        self._unseen_twin = twins.refuse_if_one_shows(self._client, found, evidence)
        return self._network

    def find(self, evidence: Evidence) -> list[Finding]:
        return self._polling.find(evidence, partial(self._judge, evidence))

    def _judge(self, evidence: Evidence, polled: Collection[str]) -> polling.Look:
        found, judged = self._look(evidence, polled)
        if evidence.host_is_gone:
            policy.refuse_if_workers_live(judged.resources.values(), judged.scope)
        verdicts = judged.verdicts()
        for id in verdicts.keys() & self._writes.denied_by_host:
            reason = f"{self._writes.denied_by_host[id].rstrip('.')}. To delete it:  {commands.delete(id)}"
            verdicts[id] = Verdict("keep", reason, left_over=True)
        proven = {id for id, proof in judged.proofs.items() if proof.holds}
        actions = GcpActions(self._writes, found, proven, self._project)
        # Protection comes with the list, so there is nothing to remember from one look to the next.
        findings = Protections().checked_findings(Order(judged.resources, verdicts, judged.scope, actions))
        for finding in findings:
            _advise(finding)
        # The record keeps every line, so none is given while it may still change.
        self._refused = [] if any(each.act for each in findings) else list(self._writes.not_permitted(found))
        return polling.Look(findings, polling.awaited(findings, judged.resources))

    def proven_name(self) -> str | None:
        return None

    def identity(self) -> str:
        return self._client.login.identity

    def place(self) -> str:
        return f"the Google Cloud project {self._project}"

    def spared(self) -> dict[str, str]:
        return self._spared

    def existing(self, names: Collection[str]) -> set[str]:
        ids, found = [name for name in names if paths.of_link(name)], set[str]()
        for project in set(map(paths.project, ids)):
            wanted = {kinds.of(id) for id in ids if paths.project(id) == project}
            found.update(inventory.take(self._client, project, wanted))
        return found.intersection(names)

    def targets(self, group: str) -> list[str] | None:
        return None

    def doubt(self) -> str | None:
        return self._doubt

    def not_permitted(self) -> list[str]:
        return [*self._unseen, *self._unseen_twin, *self._refused]

    def describe(self) -> str:
        if not self._project:
            return "Google Cloud has not been asked."
        hosts = "".join(f", and for firewalls and routes in {host}" for host in self._hosts)
        return f"Looked in {self.place()}{hosts}: {', '.join(kind.name for kind in kinds.KINDS)}."

    def _look(self, evidence: Evidence, polled: Collection[str] = ()) -> tuple[Inventory, Judgement]:
        noted, instances = Noted(evidence), paths.of_instances(evidence.nodes | evidence.machines)
        project = self._choose_project(evidence, instances)
        if polled:
            found = inventory.poll(self._client, self._found, polled)
        else:
            found = inventory.with_members(self._client, inventory.take(self._client, project), noted.ids)
        running = {id for id in paths.of_instances(evidence.running) if not paths.is_hidden(id)}
        if running and running.isdisjoint(found):
            raise RefusedError(
                f"The cluster's Ready Nodes, such as {min(running)}, are not in the Google Cloud project {project}. "
                "Check the project and the credentials."
            )
        networks = Counter(each.network for each in found.values() if each.network and noted.has_instance(each.id))
        network = evidence.network or self._network or next((id for id, _ in networks.most_common(1)), None)
        hosts = sorted({self._settings.network_project or project, paths.project(network or f"/{project}")} - {project})
        if not polled:
            self._unlisted = list(self._add_from_hosts(hosts, found))
        judged = Judgement(found, evidence, noted, project, network)
        self._project, self._network, self._hosts, self._spared = project, network, hosts, judged.spared()
        self._found, self._unseen = found, [*self._unlisted, *_gaps(evidence, noted, judged, project)]
        self._doubt = self._in_doubt(bool(instances))
        return found, judged

    def _choose_project(self, evidence: Evidence, instances: Collection[str]) -> str:
        """An inventory of the wrong project is empty, and reads as success."""
        shown = set(map(paths.project, instances))
        if evidence.running and not shown:
            raise RefusedError(f"The cluster's Ready Nodes, such as {min(evidence.running)}, are not on Google Cloud.")
        given = self._settings.project
        project = given or self._client.own_project() or (min(shown) if len(shown) == 1 else None)
        if not project:
            raise RefusedError(f"The Google Cloud credentials name no project. {SAY_WHICH}")
        if shown and project not in shown:
            whose = "The record names" if given else "The Google Cloud credentials are for"
            advice = "Correct spec.cloud.gcp.project." if given else f"Use that project's credentials. Or: {SAY_WHICH}"
            raise RefusedError(f"{whose} the project {project}, but the cluster's Nodes are in {min(shown)}. {advice}")
        return project

    def _add_from_hosts(self, hosts: Iterable[str], found: Inventory) -> Iterator[str]:
        """Yields what it was not allowed to list."""
        for host in hosts:
            for kind in (each for each in kinds.KINDS if each.in_network_project):
                try:
                    found |= inventory.take(self._client, host, [kind])
                except DeniedError:
                    permission = kind.permission(kinds.GLOBAL, "list")
                    yield f"the {kind.collection} in the Shared VPC's host project {host}: not allowed to {permission}"

    def _in_doubt(self, has_instances: bool) -> str | None:
        if not (has_instances or self._network):
            return f"the cloud beyond {self.place()}, since no Node shows where the cluster is: check the project"
        if not (self._network or self._settings.network_project):
            return (
                "whether the cluster was in a Shared VPC, since no instance that is listed shows its network: "
                "if so, name the host project in spec.cloud.gcp.networkProject"
            )
        return None


def _gaps(evidence: Evidence, noted: Noted, judged: Judgement, project: str) -> Iterator[str]:
    if not noted.has_cluster:
        yield "in Google Cloud, what the cluster's controllers made: no run saw the UIDs that would prove it"
    elif evidence.balancers_are_unseen:
        yield "in Google Cloud, the load balancers: no run noted the cluster's Services, Ingresses and Gateways"
    if evidence.more_marks:
        yield "in Google Cloud, what was made for some Nodes or load balancers: not all UIDs fitted into the record"
    if handles := judged.disks.elsewhere():
        yield f"the disks of volumes in other projects than {project}, such as {handles[0]}"
    if others := sorted(id for id in paths.of_instances(evidence.nodes) if paths.project(id) != project):
        yield f"the Nodes in other projects than {project}, such as {others[0]}"


def _advise(finding: Finding) -> None:
    """Gives the commands that only this cloud knows."""
    if finding.reason == NEVER_ENDED:
        finding.reason += f". To end it:  {commands.delete(finding.name)}"
    elif finding.kind == kinds.DISK.name and finding.problem and not finding.veto:  # A stranger has attached it.
        keep = commands.label(finding.name, keep_tag.PLAIN_KEEP_TAG, keep_tag.CHOSEN)
        finding.remedy = f"Detach it, if it should go.\nIf it should stay:  {keep}"

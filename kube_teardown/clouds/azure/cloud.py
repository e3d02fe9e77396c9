"""Azure as the `cloud` step sees it: checks the subscription and the groups, then says what is there."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

from kube_teardown.clouds import policy, polling
from kube_teardown.clouds.azure import groups, ids, inventory, kinds, obstacles, sparing
from kube_teardown.clouds.azure.actions import AzureActions
from kube_teardown.clouds.azure.client import Client
from kube_teardown.clouds.azure.keep_tags import KeepTags
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.owning import balancers, disks, machines, routes, security_rules, services, strays
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.findings import Finding
from kube_teardown.spec import AzureSpec

SEARCHED = "load balancers, public addresses, Private Link services, security rules, routes, disks and machines"


class Azure:
    """One cluster's part of Azure. A new instance is always safe: all proof is in the evidence."""

    def __init__(self, settings: AzureSpec, subscription: str, client: Client):
        self._settings, self._subscription, self._client = settings, subscription, client
        self._tags = KeepTags(client)
        self._polling = polling.Polling()
        self._survey: Survey | None = None
        self._unchecked: list[str] = []

    def locate(self, evidence: Evidence) -> str | None:
        return self._look(evidence).network

    def find(self, evidence: Evidence) -> list[Finding]:
        return self._polling.find(evidence, partial(self._judge, evidence))

    def _judge(self, evidence: Evidence, polled: Collection[str]) -> polling.Look:
        survey = self._look(evidence, polled)
        doomed_groups, ledger = groups.fates(survey), _judged(survey)
        if evidence.host_is_gone:
            policy.refuse_if_workers_live(ledger.resources.values(), replace(ledger.scope, name="the cluster"))
        stray_lines = strays.enter(ledger, groups.the_clusters_alone(survey, doomed_groups))
        groups.enter(ledger, doomed_groups)
        actions = AzureActions(self._client, ledger, self._tags)
        findings = list(Order(ledger.resources, ledger.verdicts, ledger.scope, actions).findings())
        obstacles.apply(findings, ledger)
        groups.apply(findings, ledger, doomed_groups)
        actions.gather(each.name for each in findings if each.action == "delete" and each.act)
        findings = [each for each in findings if _is_worth_a_row(each, ledger)]
        awaited = polling.awaited(findings, ledger.resources)
        findings = [self._shown(each, ledger) for each in findings]
        findings += obstacles.to_groups(survey, doomed_groups, findings)
        findings += groups.vetoes_for_own_tags(survey, doomed_groups)
        # The record keeps every line, so none is given while it may still change.
        is_settled = evidence.nodes_are_pending or not any(each.outstanding for each in findings)
        lines = [*map(self._shortened, [*stray_lines, *_unseen(survey)]), *self._tags.unwritten(survey.found)]
        self._unchecked = lines if is_settled else []
        return polling.Look([*findings, *groups.vetoes_for_file_shares(survey, doomed_groups)], awaited)

    def proven_name(self) -> str | None:
        return None

    def identity(self) -> str:
        return self._client.identity

    def place(self) -> str:
        return f"the Azure subscription {self._subscription}"

    def spared(self) -> Mapping[str, str]:
        return sparing.reasons(self._survey) if self._survey else {}

    def existing(self, names: Collection[str]) -> set[str]:
        found = list(inventory.holding(self._client, self._subscription, names).with_parts())
        entries = (security_rules.entry_id(each, at) for each in found for at in security_rules.destinations(each))
        return set(names).intersection(map(self._shortened, (*(each.id for each in found), *entries)))

    def targets(self, group: str) -> list[str] | None:
        return None

    def doubt(self) -> str | None:
        if self._survey and not self._survey.node_groups:
            return f"the cloud beyond {self._where()}: no Node shows that the cluster is there"
        return None

    def not_permitted(self) -> list[str]:
        return self._unchecked

    def describe(self) -> str:
        if not (survey := self._survey):
            return f"Azure has not been asked about the resource group {self._settings.resource_group}."
        doomed = groups.fates(survey)
        sentences = [f"Looked in {self._where()}: {SEARCHED}", *(fate.of(name) for name, fate in doomed.items())]
        if shares := [handle for handle, _ in groups.file_shares(survey, doomed)]:
            sentences.append(f"That includes kept file shares: {len(shares)}, such as {shares[0]}")
        if others := [each for each in groups.others_machines(survey) if each.group in doomed]:
            sentences.append(f"That includes machines that no Node names: {len(others)}, such as {others[0].name}")
        if survey.evidence.nodes_stay and survey.machines:
            sentences.append("The machines that stay keep their routes")
        return ". ".join(sentences) + "."

    def _look(self, evidence: Evidence, polled: Collection[str] = ()) -> Survey:
        def take(places: inventory.Places) -> inventory.Inventory:
            if polled and self._survey:
                return inventory.poll(self._client, self._survey.found, polled)
            return inventory.take(self._client, places)

        # Once the machines have gone, nothing else shows the network.
        network = evidence.network or (self._survey.network if self._survey else None)
        self._survey = Survey(take, self._settings, self._subscription, replace(evidence, network=network))
        return self._survey

    def _where(self) -> str:
        names = sorted(self._survey.found.groups if self._survey else ())
        return f"the resource group{'s' * (len(names) > 1)} {', '.join(names) or '(deleted)'} of {self.place()}"

    def _shortened(self, text: str) -> str:
        return ids.shortened(text, self._subscription)

    def _shown(self, finding: Finding, ledger: Ledger) -> Finding:
        source = ledger.sources[finding.name]
        if finding.external_id in (finding.name, ""):
            finding.external_id = source.path
        if source.kind is kinds.FRONTEND:  # A saved plan must have it, whether or not its load balancer goes too.
            finding.comes_and_goes = False
        finding.name, finding.reason = self._shortened(finding.name), self._shortened(finding.reason)
        finding.problem, finding.veto = self._shortened(finding.problem), self._shortened(finding.veto)
        return finding


def _judged(survey: Survey) -> Ledger:
    ledger = Ledger(survey)
    for kind in (machines, disks, routes, services):
        kind.enter(ledger)
    ledger.settle()
    security_rules.enter(ledger)
    balancers.enter(ledger)
    ledger.settle()
    return ledger


def _is_worth_a_row(finding: Finding, ledger: Ledger) -> bool:
    """A machine is the business of `nodes`, unless it outlives that. One that stays by design keeps its routes."""
    resource, kind = ledger.resources[finding.name], ledger.sources[finding.name].kind
    if kind in (kinds.MACHINE, kinds.INSTANCE):
        return bool(finding.veto or finding.left_over or resource.going)
    return not (kind is kinds.ROUTE and finding.action == "keep" and resource.attached_to and ledger.scope.nodes_stay)


def _unseen(survey: Survey) -> Iterator[str]:
    evidence = survey.evidence
    for group, actions in sorted(survey.found.denied.items()):
        yield f"in the resource group {group}, what needs {', '.join(sorted(actions))}: that is not allowed"
    handles = {each for each in evidence.doomed_disks | evidence.kept_disks if "/" in each or "#" in each}
    if others := sorted(each for each in handles if not (ids.disks([each]) and survey.is_here(each.lower()))):
        yield f"file shares and other volumes that are no disk of this subscription: {len(others)}, such as {others[0]}"
    if found := survey.marks.application_gateways:
        yield f"what is in an Application Gateway for Ingresses or Gateways: {len(found)}, such as {found[0]}"
    if found := survey.marks.open_to_nodes:
        yield f"the Nodes' addresses in security rules, for Services with no floating address such as {found[0]}"
    if evidence.more_marks:
        yield "what was made for the Services and Nodes whose marks did not fit into the record"
    if survey.network and not survey.is_here(survey.network):
        yield f"what is in the subscription of the cluster's network, {ids.subscription(survey.network)}"

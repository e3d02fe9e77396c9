"""AWS as the `cloud` step sees it: checks the account and the VPC, then says what is there."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from kube_teardown.clouds import keep_tag, policy, polling
from kube_teardown.clouds.aws import inventory, kinds, life, ownership, proof, scoping, targets, vpc
from kube_teardown.clouds.aws.actions import AwsActions
from kube_teardown.clouds.aws.keep_tags import KeepTags
from kube_teardown.clouds.aws.kind import Calls
from kube_teardown.clouds.aws.prices import Prices
from kube_teardown.clouds.aws.resources import Inventory, ids_in
from kube_teardown.clouds.aws.spot import SpotRequests
from kube_teardown.clouds.aws.survey import Survey
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.protection import Protections
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import Role
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.spec import AwsSpec


class Aws:
    """One cluster's part of AWS. A new instance is always safe: without its memory it keeps more, or refuses."""

    def __init__(self, settings: AwsSpec, client: Calls):
        self._settings, self.client = settings, client
        self._account: str | None = None
        self._vpc: str | None = None
        self._vpc_exists, self._by_tag, self._is_proven = True, False, False
        self._spared: dict[str, str] = {}
        self._last_vpc_of: dict[str, str] = {}
        self._protections = Protections()
        self._spot = SpotRequests(client, settings.region)
        self._tags = KeepTags(client)
        self._polling = polling.Polling()
        self._listed: Inventory = {}
        self._has_found = self._is_dead = False
        self._life = self._identity = ""
        self._doubts: list[str] = []
        self._unchecked: list[str] = []

    def locate(self, evidence: Evidence) -> str | None:
        self._look(evidence)
        return self._vpc

    def find(self, evidence: Evidence) -> list[Finding]:
        return self._polling.find(evidence, partial(self._judge, evidence), self._stands_alone)

    def _stands_alone(self, finding: Finding) -> bool:
        """An instance takes disks along, a load balancer may serve another cluster, and a dead name may be taken.

        To revoke a network load balancer's rules is to begin its deletion.
        """
        resource = self._listed[finding.name]
        is_a_balancers_rule = resource.serves or resource.outlived is not None
        return not (
            self._is_dead or is_a_balancers_rule or kinds.of(resource).role in (Role.INSTANCE, Role.LOAD_BALANCER)
        )

    def _judge(self, evidence: Evidence, polled: Collection[str]) -> polling.Look:
        found, ended = self._look(evidence, polled)
        resources = {id: ownership.described(resource) for id, resource in found.items()}
        scope = scoping.scope_of(self._settings.cluster_name, self._vpc, evidence, found, ended, resources.values())
        scope = replace(scope, sign_of_life=self._life)
        if evidence.host_is_gone:
            policy.refuse_if_workers_live(resources.values(), scope)
        verdicts = ownership.verdicts(found, resources, scope)
        self._tags.needed = keep_tag.needed(evidence.delete_orphan_disks) if evidence.needs_keep_tags else ()
        actions = AwsActions(self.client, self._settings.region, found, self._protections, self._spot, self._tags)
        findings = self._protections.checked_findings(Order(resources, verdicts, scope, actions))
        kept = (f for f in findings if f.action == "keep" and not ownership.prove(found[f.name], scope).is_anothers)
        Prices(self.client, self._account or "", self._settings.region).offer(kept, found)
        # The record keeps every line, so none is given while it may still change. A plan has only the first look.
        is_tagging = any(finding.act for finding in findings if finding.action == "keep")
        self._unchecked = [] if is_tagging else list(self._tags.unwritten(found, actions.tag_command))
        if not self._has_found or not any(finding.outstanding for finding in findings):
            nameless = ownership.nameless_disks(found) - verdicts.keys()
            self._unchecked += ownership.about_nameless(nameless, self._settings.region, "this cluster's")
        self._has_found = True
        return polling.Look(findings, polling.awaited(findings, resources))

    def proven_name(self) -> str | None:
        return self._settings.cluster_name if self._is_proven else None

    def identity(self) -> str:
        return self._identity

    def place(self) -> str:
        return f"{self._settings.region} of the AWS account {self._account}"

    def spared(self) -> dict[str, str]:
        return self._spared

    def existing(self, names: Collection[str]) -> set[str]:
        aws, cluster = self.client, self._settings.cluster_name
        found = inventory.of_region(aws) if self._is_dead else inventory.take(aws, cluster, names)
        return {name for name in names if name in found and not found[name].gone}

    def targets(self, group: str) -> list[str] | None:
        account = self._account or self.client.call("sts", "get_caller_identity")["Account"]
        return targets.registered(self.client, group, self._settings.region, account)

    def doubt(self) -> str | None:
        name, where = self._settings.cluster_name, self.place()
        if self._vpc and self._is_dead and self._vpc_exists:
            return None
        if self._vpc and self._is_dead:
            return f"the cloud beyond {where}, which has no {self._vpc}: check the VPC, unless it has been deleted"
        if not self._vpc:
            return f"the cloud beyond {where}, where no VPC shows a cluster {name}: check the region and the name"
        if self._by_tag:
            return f"that {self._vpc} is not another cluster's of this name: only tags show it. {vpc.SAY_WHICH}"
        return None if self._is_proven else f"that {name} is this cluster's name in AWS: none of its instances shows it"

    def not_permitted(self) -> list[str]:
        asleep = [f"that {self._settings.cluster_name} is dead for good: {life.HIBERNATED}"] if self._is_dead else []
        return [*self._spot.denied.values(), *self._unchecked, *asleep, *self._doubts]

    def describe(self) -> str:
        name, region = self._settings.cluster_name, self._settings.region
        if not self._account:
            return f"AWS has not been asked about {name} in {region}."
        where = self._vpc or "no VPC, since none shows the cluster"
        if not self._vpc_exists:
            where += " (which no longer exists)"
        return f"Looked for {name} in AWS account {self._account}, {region}, {where}: {', '.join(kinds.by_name())}."

    def _look(self, evidence: Evidence, polled: Collection[str] = ()) -> tuple[Inventory, Inventory]:
        """Returns what exists, and what has ended and is still listed."""
        settings = self._settings
        account = self._account if polled and self._account else self._checked_account()
        instances = ids_in(evidence.nodes | evidence.machines, "i")
        disks = ids_in(evidence.doomed_disks | evidence.kept_disks, "vol")
        control_plane = ids_in(evidence.control_plane | evidence.ending_with_control_plane, "i")
        # A driver is about to be told to delete disks that the record does not name yet, whatever their tags.
        noted, all_disks = instances | disks | control_plane, evidence.delete_retained
        self._is_dead = evidence.is_dead
        listed = inventory.poll(self.client, settings.cluster_name, self._listed, polled) if polled else None
        if listed is None and self._is_dead:
            listed = self._remains(evidence)
        elif listed is None:
            listed = inventory.take(self.client, settings.cluster_name, noted, all_disks)
        if evidence.control_plane_is_gone and not self._is_dead:  # A new cluster may have taken the name.
            life.refuse_if_in_eks(self.client, settings.cluster_name, settings.region)
        found = {id: resource for id, resource in listed.items() if not resource.gone}
        if (running := ids_in(evidence.running, "i")) and running.isdisjoint(found):
            raise RefusedError(
                f"The cluster's Ready Nodes, such as {min(running)}, are not in {settings.region} of the AWS account "
                f"{account}. Check the region and the credentials."
            )
        self._is_proven = self._is_proven or proof.is_proven(settings.cluster_name, evidence, listed)
        chosen = vpc.choose(settings, evidence.network or self._vpc, instances, found)
        if not self._is_proven:
            proof.refuse_if_alive(settings, chosen, evidence, found)
        local = {id for id, resource in found.items() if resource.vpc == chosen}
        self._spared = policy.spared([ownership.described(resource) for resource in found.values()], local)
        if evidence.delete_retained:
            ours = scoping.instances(settings.cluster_name, chosen, evidence, listed)
            shared = ((id, ownership.why_shared(r, settings.cluster_name, ours)) for id, r in found.items())
            self._spared = {id: why for id, why in shared if why} | self._spared
        if not self._vpc:
            self._by_tag = not (settings.vpc_id or evidence.network or instances & found.keys())
        if not polled:
            self._vpc_exists = chosen is None or self._confirm(chosen, account, evidence)
        self._account, self._vpc, self._listed = account, chosen, listed
        # Once detached, a disk or an address no longer shows which of two clusters with one name it belongs to.
        self._last_vpc_of |= {id: r.vpc for id, r in found.items() if r.vpc and r.attached_to}
        placed = {id: r if r.vpc else replace(r, vpc=self._last_vpc_of.get(id)) for id, r in found.items()}
        return placed, {id: resource for id, resource in listed.items() if resource.gone}

    def _checked_account(self) -> str:
        caller, named = self.client.call("sts", "get_caller_identity"), self._settings.account_id
        account, self._identity = str(caller["Account"]), caller["Arn"]
        if named not in (None, account):
            raise RefusedError(f"The AWS credentials are for the account {account}, not {named}.")
        return account

    def _remains(self, evidence: Evidence) -> Inventory:
        """Lists what a dead cluster has left, and the disks that may be anyone's. Refuses at any sign of life."""
        survey, name = Survey(self.client), self._settings.cluster_name
        self._life = life.sign_of(self.client, survey, name, self._settings.region)
        if self._life and not evidence.was_emptied:
            raise life.refusal(name, self._settings.region, self._life)
        self._doubts = life.doubts(survey, name)
        if evidence.was_emptied and not self._life:  # An earlier run chose the VPC, perhaps for an earlier cluster.
            command = f"teardown delete aws/{self._settings.region}/{name} --aws-vpc"
            others = sorted({each.vpc for each in survey.marked.get(name, ()) if each.vpc} - {evidence.network})
            self._doubts += [f"what a cluster of this name left in {id}. To clean up:  {command} {id}" for id in others]
        return survey.about(name) | {id: survey.listed[id] for id in ownership.nameless_disks(survey.listed)}

    def _confirm(self, vpc_id: str, account: str, evidence: Evidence) -> bool:
        """Checks that the VPC exists: an inventory of the wrong account or region is empty, and reads as success."""
        filters = [{"Name": "vpc-id", "Values": [vpc_id]}]
        if any(self.client.pages("ec2", "describe_vpcs", "Vpcs", Filters=filters)):
            return True
        seen_before = evidence.network == vpc_id
        if evidence.is_dead or (seen_before and self._settings.account_id):
            return False
        way_out = " If it has been deleted, confirm the account in accountId, or with --aws-account."
        raise RefusedError(
            f"There is no {vpc_id} in {self._settings.region} of the AWS account {account}. "
            f"Check the VPC, the region and the credentials.{way_out if seen_before else ''}"
        )

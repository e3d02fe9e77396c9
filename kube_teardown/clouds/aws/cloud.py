"""The `Cloud` that the step sees: checks the account and the VPC, then says what is there."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from kube_teardown.clouds.aws import inventory, kinds, proof, vpc
from kube_teardown.clouds.aws.client import Client
from kube_teardown.clouds.aws.failures import GoneError
from kube_teardown.clouds.aws.inventory import Inventory
from kube_teardown.clouds.aws.order import Order, aws_command
from kube_teardown.clouds.aws.ownership import Cluster, clusters_named, made_for, spared
from kube_teardown.clouds.aws.resources import Kind, Resource, ids_in
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.findings import Finding
from kube_teardown.spec import AwsSpec

SCALED = ("aws:autoscaling:groupName", "aws:ec2spot:fleet-request-id")
"""These end an instance whatever its protection."""


class Aws:
    """What it remembers between inventories is a help, never a need: a new one keeps more, or refuses."""

    def __init__(self, settings: AwsSpec, client: Client):
        self._settings, self._client = settings, client
        self._account: str | None = None
        self._vpc: str | None = None
        self._vpc_exists, self._by_tag, self._is_proven = True, False, False
        self._spared: dict[str, str] = {}
        self._last_vpc_of: dict[str, str] = {}
        self._unprotected: set[str] = set()

    def locate(self, evidence: Evidence) -> str | None:
        self._look(evidence)
        return self._vpc

    def find(self, evidence: Evidence) -> list[Finding]:
        found = self._look(evidence)
        cluster = self._cluster(evidence, found)
        order = Order(found, cluster, self._settings.region, self._delete)
        findings = list(order.findings())
        unchecked = [
            finding
            for finding in findings
            if finding.act
            or (finding.action == "delete" and order.rules_of(finding.name))
            or _is_left_to_a_controller(found[finding.name], cluster)
        ]
        unchecked = [finding for finding in unchecked if finding.name not in self._unprotected]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(self._check_protection, found), unchecked))
        needed = {rule.id for finding in findings if finding.veto for rule in order.rules_of(finding.name)}
        return [finding for finding in findings if finding.name not in needed]

    def proven_name(self) -> str | None:
        return self._settings.cluster_name if self._is_proven else None

    def spared(self) -> dict[str, str]:
        return self._spared

    def existing(self, names: Collection[str]) -> set[str]:
        found = inventory.take(self._client, self._settings.cluster_name, names)
        return {name for name in names if name in found and not found[name].gone}

    def doubt(self) -> str | None:
        name, where = self._settings.cluster_name, f"{self._settings.region} of the AWS account {self._account}"
        if not self._vpc:
            return f"the cloud beyond {where}, where no VPC shows a cluster {name}: check the region and the name"
        if self._by_tag:
            return f"that {self._vpc} is not a namesake's: only tags show it. {vpc.SAY_WHICH}"
        return None if self._is_proven else f"that {name} is this cluster's name in AWS: none of its instances shows it"

    def describe(self) -> str:
        name, region = self._settings.cluster_name, self._settings.region
        if not self._account:
            return f"AWS has not been asked about {name} in {region}."
        where = self._vpc or "no VPC, since none shows the cluster"
        if not self._vpc_exists:
            where += " (which no longer exists)"
        return f"Looked for {name} in AWS account {self._account}, {region}, {where}: {', '.join(Kind)}."

    def _look(self, evidence: Evidence) -> Inventory:
        settings = self._settings
        account = self._client.call("sts", "get_caller_identity")["Account"]
        if settings.account_id not in (None, account):
            raise RefusedError(f"The AWS credentials are for the account {account}, not {settings.account_id}.")
        instances = ids_in(evidence.nodes | evidence.machines, "i")
        disks = ids_in(evidence.doomed_disks | evidence.kept_disks, "vol")
        control_plane = ids_in(evidence.control_plane, "i")
        listed = inventory.take(self._client, settings.cluster_name, instances | disks | control_plane)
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
        self._spared = spared(found.values())
        if not self._vpc:
            self._by_tag = not (settings.vpc_id or evidence.network or instances & found.keys())
        self._vpc_exists = chosen is None or self._confirm(chosen, account, evidence)
        self._account, self._vpc = account, chosen
        # Once detached, a disk or an address no longer shows whether it is ours or a namesake's.
        self._last_vpc_of |= {id: r.vpc for id, r in found.items() if r.vpc and r.attached_to}
        return {id: r if r.vpc else replace(r, vpc=self._last_vpc_of.get(id)) for id, r in found.items()}

    def _confirm(self, vpc_id: str, account: str, evidence: Evidence) -> bool:
        """An inventory of the wrong account or region would be empty, and read as success."""
        filters = [{"Name": "vpc-id", "Values": [vpc_id]}]
        if any(self._client.pages("ec2", "describe_vpcs", "Vpcs", Filters=filters)):
            return True
        seen_before = evidence.network == vpc_id
        if seen_before and self._settings.account_id:
            return False
        way_out = " If it has been deleted, confirm the account in accountId, or with --aws-account."
        raise RefusedError(
            f"There is no {vpc_id} in {self._settings.region} of the AWS account {account}. "
            f"Check the VPC, the region and the credentials.{way_out if seen_before else ''}"
        )

    def _cluster(self, evidence: Evidence, found: Inventory) -> Cluster:
        name = self._settings.cluster_name
        kept = {entry.lower() for entry in evidence.kept_load_balancers if entry}
        # Ingresses that share a load balancer are tagged with their group's name, which only it can tell us.
        for balancer in found.values():
            if balancer.kind == Kind.LOAD_BALANCER and balancer.name.lower() in kept:
                kept |= made_for(balancer)
        return Cluster(
            name,
            self._vpc,
            has_namesake=bool(vpc.showing(name, found) - {self._vpc}),
            nodes=ids_in(evidence.nodes, "i"),
            machines=ids_in(evidence.machines, "i"),
            control_plane=frozenset(handle.rpartition("/")[2] for handle in evidence.control_plane),
            nodes_stay=evidence.nodes_stay,
            keep_load_balancers=evidence.keep_load_balancers,
            kept_load_balancers=frozenset(kept),
            keep_volumes=evidence.keep_volumes,
            doomed_disks=ids_in(evidence.doomed_disks, "vol"),
            kept_disks=ids_in(evidence.kept_disks, "vol"),
            kept_volume_names=frozenset(name for name in evidence.kept_disks if name.startswith("pvc-")),
            released_disks=ids_in(evidence.released_disks, "vol"),
            delete_orphan_disks=evidence.delete_orphan_disks,
            doomed_load_balancers=frozenset(entry.lower() for entry in evidence.doomed_load_balancers) - kept,
            controllers_at_work=evidence.controllers_at_work,
            ending=ids_in({*evidence.machines, *(evidence.control_plane if evidence.control_plane_goes else ())}, "i"),
        )

    def _check_protection(self, found: Inventory, finding: Finding) -> None:
        resource = found[finding.name]
        protection = kinds.KINDS[resource.kind].protection
        try:
            if not protection or not protection.is_on(self._client, resource):
                self._unprotected.add(resource.id)
                return
        except GoneError:
            return
        command = aws_command(self._settings.region, *protection.switch_off(resource))
        finding.act = None
        finding.problem = finding.veto = "it has deletion protection"
        finding.remedy = f"If it should go:  {command}"

    def _delete(self, resource: Resource) -> None:
        try:
            kinds.delete(self._client, resource)
        except BlockedError:
            # Its protection may have been switched on since it was checked.
            self._unprotected.discard(resource.id)
            raise


def _is_left_to_a_controller(resource: Resource, cluster: Cluster) -> bool:
    """Such a controller waits for ever at a protection, or lifts it."""
    if resource.kind == Kind.LOAD_BALANCER:
        is_a_controllers = bool(made_for(resource) or clusters_named(resource))
        return (
            is_a_controllers and cluster.controllers_at_work and resource.name.lower() in cluster.doomed_load_balancers
        )
    return resource.id in cluster.ending and not resource.going and resource.tags.keys().isdisjoint(SCALED)

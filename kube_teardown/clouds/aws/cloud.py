"""The `Cloud` that the step sees: checks the account and the VPC, then says what is there."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from kube_teardown.clouds.aws import inventory, kinds, vpc
from kube_teardown.clouds.aws.client import Client
from kube_teardown.clouds.aws.failures import GoneError
from kube_teardown.clouds.aws.inventory import Inventory
from kube_teardown.clouds.aws.order import Order, aws_command
from kube_teardown.clouds.aws.ownership import Cluster, made_for
from kube_teardown.clouds.aws.resources import Kind, Resource, ids_in
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.findings import Finding
from kube_teardown.spec import AwsSpec


class Aws:
    """What it remembers between inventories is a help, never a need: a new one keeps more, or refuses."""

    def __init__(self, settings: AwsSpec, client: Client):
        self._settings, self._client = settings, client
        self._account: str | None = None
        self._vpc: str | None = None
        self._vpc_exists, self._by_tag = True, False
        self._last_vpc_of: dict[str, str] = {}
        self._unprotected: set[str] = set()

    def locate(self, evidence: Evidence) -> str | None:
        self._look(evidence)
        return self._vpc

    def find(self, evidence: Evidence) -> list[Finding]:
        found = self._look(evidence)
        order = Order(found, self._cluster(evidence, found), self._settings.region, self._delete)
        findings = list(order.findings())
        unchecked = [f for f in findings if f.act and f.name not in self._unprotected]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(self._check_protection, found), unchecked))
        return findings

    def doubt(self) -> str | None:
        name, where = self._settings.cluster_name, f"{self._settings.region} of the AWS account {self._account}"
        if not self._vpc:
            return f"the cloud beyond {where}, where no VPC shows a cluster {name}: check the region and the name"
        return f"that {self._vpc} is not a namesake's: only tags show it. {vpc.SAY_WHICH}" if self._by_tag else None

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
        found = inventory.take(self._client, settings.cluster_name, instances | disks)
        if (running := ids_in(evidence.running, "i")) and running.isdisjoint(found):
            raise RefusedError(
                f"The cluster's Ready Nodes, such as {min(running)}, are not in {settings.region} of the AWS account "
                f"{account}. Check the region and the credentials."
            )
        chosen = vpc.choose(settings, evidence.network or self._vpc, instances, found)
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
            delete_orphan_disks=evidence.delete_orphan_disks,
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
        finding.act, finding.problem = None, "it has deletion protection"
        finding.remedy = f"If it should go:  {command}"

    def _delete(self, resource: Resource) -> None:
        try:
            kinds.delete(self._client, resource)
        except BlockedError:
            # Its protection may have been switched on since it was checked.
            self._unprotected.discard(resource.id)
            raise

"""AWS as the `cloud` step sees it: checks the account and the VPC, then says what is there."""

from collections.abc import Collection
from dataclasses import replace

from kube_teardown.clouds import policy
from kube_teardown.clouds.aws import inventory, kinds, ownership, proof, targets, vpc
from kube_teardown.clouds.aws.actions import AwsActions
from kube_teardown.clouds.aws.keep_tags import KeepTags
from kube_teardown.clouds.aws.kind import Calls
from kube_teardown.clouds.aws.prices import Prices
from kube_teardown.clouds.aws.resources import AwsScope, Inventory, ids_in
from kube_teardown.clouds.aws.spot import SpotRequests
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.protection import Protections
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import CloudResource, Role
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
        self._has_found = False
        self._unchecked: list[str] = []

    def locate(self, evidence: Evidence) -> str | None:
        self._look(evidence)
        return self._vpc

    def find(self, evidence: Evidence) -> list[Finding]:
        found, ended = self._look(evidence)
        resources = {id: ownership.described(resource) for id, resource in found.items()}
        scope = self._scope(evidence, found, ended, resources.values())
        if evidence.host_is_gone:
            policy.refuse_if_workers_live(resources.values(), scope)
        verdicts = {
            id: verdict
            for id, resource in found.items()
            if (verdict := policy.decide(resources[id], ownership.prove(resource, scope), scope))
        }
        actions = AwsActions(self.client, self._settings.region, found, self._protections, self._spot, self._tags)
        findings = self._protections.checked_findings(Order(resources, verdicts, scope, actions))
        kept = (f for f in findings if f.action == "keep" and not ownership.prove(found[f.name], scope).is_anothers)
        Prices(self.client, self._account or "", self._settings.region).offer(kept, found)
        # The record keeps every line, so none is given while it may still change. A plan has only the first look.
        is_tagging = any(finding.act for finding in findings if finding.action == "keep")
        self._unchecked = [] if is_tagging else list(self._tags.unwritten(found, actions.tag_command))
        if not self._has_found or not any(finding.outstanding for finding in findings):
            self._unchecked += self._about_nameless(ownership.nameless_disks(found) - verdicts.keys())
        self._has_found = True
        return findings

    def proven_name(self) -> str | None:
        return self._settings.cluster_name if self._is_proven else None

    def spared(self) -> dict[str, str]:
        return self._spared

    def existing(self, names: Collection[str]) -> set[str]:
        found = inventory.take(self.client, self._settings.cluster_name, names)
        return {name for name in names if name in found and not found[name].gone}

    def targets(self, group: str) -> list[str] | None:
        account = self._account or self.client.call("sts", "get_caller_identity")["Account"]
        return targets.registered(self.client, group, self._settings.region, account)

    def doubt(self) -> str | None:
        name, where = self._settings.cluster_name, f"{self._settings.region} of the AWS account {self._account}"
        if not self._vpc:
            return f"the cloud beyond {where}, where no VPC shows a cluster {name}: check the region and the name"
        if self._by_tag:
            return f"that {self._vpc} is not another cluster's of this name: only tags show it. {vpc.SAY_WHICH}"
        return None if self._is_proven else f"that {name} is this cluster's name in AWS: none of its instances shows it"

    def not_permitted(self) -> list[str]:
        return [*self._spot.denied.values(), *self._unchecked]

    def describe(self) -> str:
        name, region = self._settings.cluster_name, self._settings.region
        if not self._account:
            return f"AWS has not been asked about {name} in {region}."
        where = self._vpc or "no VPC, since none shows the cluster"
        if not self._vpc_exists:
            where += " (which no longer exists)"
        return f"Looked for {name} in AWS account {self._account}, {region}, {where}: {', '.join(kinds.by_name())}."

    def _about_nameless(self, disks: Collection[str]) -> list[str]:
        if not disks:
            return []
        return [
            f"free disks in {self._settings.region} that an EBS driver made, and whose tags name no cluster: "
            f"{len(disks)}, such as {min(disks)}. Any of them may be this cluster's"
        ]

    def _look(self, evidence: Evidence) -> tuple[Inventory, Inventory]:
        """Returns what exists, and what has ended and is still listed."""
        settings = self._settings
        account = self.client.call("sts", "get_caller_identity")["Account"]
        if settings.account_id not in (None, account):
            raise RefusedError(f"The AWS credentials are for the account {account}, not {settings.account_id}.")
        instances = ids_in(evidence.nodes | evidence.machines, "i")
        disks = ids_in(evidence.doomed_disks | evidence.kept_disks, "vol")
        control_plane = ids_in(evidence.control_plane | evidence.ending_with_control_plane, "i")
        # A driver is about to be told to delete disks that the record does not name yet, whatever their tags.
        noted, all_disks = instances | disks | control_plane, evidence.delete_retained
        listed = inventory.take(self.client, settings.cluster_name, noted, all_disks)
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
            ours = self._instances(evidence, listed, chosen)
            shared = ((id, ownership.why_shared(r, settings.cluster_name, ours)) for id, r in found.items())
            self._spared = {id: why for id, why in shared if why} | self._spared
        if not self._vpc:
            self._by_tag = not (settings.vpc_id or evidence.network or instances & found.keys())
        self._vpc_exists = chosen is None or self._confirm(chosen, account, evidence)
        self._account, self._vpc = account, chosen
        # Once detached, a disk or an address no longer shows which of two clusters with one name it belongs to.
        self._last_vpc_of |= {id: r.vpc for id, r in found.items() if r.vpc and r.attached_to}
        placed = {id: r if r.vpc else replace(r, vpc=self._last_vpc_of.get(id)) for id, r in found.items()}
        return placed, {id: resource for id, resource in listed.items() if resource.gone}

    def _instances(self, evidence: Evidence, listed: Inventory, vpc_id: str | None) -> frozenset[str]:
        named = evidence.nodes | evidence.machines | evidence.control_plane | evidence.ending_with_control_plane
        return ids_in(named | evidence.all_nodes, "i") | ownership.instances(
            listed, self._settings.cluster_name, vpc_id
        )

    def _confirm(self, vpc_id: str, account: str, evidence: Evidence) -> bool:
        """Checks that the VPC exists: an inventory of the wrong account or region is empty, and reads as success."""
        filters = [{"Name": "vpc-id", "Values": [vpc_id]}]
        if any(self.client.pages("ec2", "describe_vpcs", "Vpcs", Filters=filters)):
            return True
        seen_before = evidence.network == vpc_id
        if seen_before and self._settings.account_id:
            return False
        way_out = " If it has been deleted, confirm the account in accountId, or with --aws-account."
        raise RefusedError(
            f"There is no {vpc_id} in {self._settings.region} of the AWS account {account}. "
            f"Check the VPC, the region and the credentials.{way_out if seen_before else ''}"
        )

    def _scope(
        self, evidence: Evidence, found: Inventory, ended: Inventory, resources: Collection[CloudResource]
    ) -> AwsScope:
        name = self._settings.cluster_name
        kept = policy.kept_load_balancers(evidence.kept_load_balancers, resources)
        nodes = ids_in(evidence.nodes, "i")
        workers = ownership.hosted_workers(found, name, self._vpc, nodes) if evidence.is_hosted else frozenset()
        has_host = evidence.is_hosted and not evidence.host_is_gone
        ending_last = ids_in(evidence.ending_with_control_plane, "i") | workers
        retained = ids_in(evidence.retained_disks, "vol")  # Two volumes may spell one disk differently.
        return AwsScope(
            name,
            self._vpc,
            name_is_reused=bool(vpc.showing(name, found) - {self._vpc}),
            instances=self._instances(evidence, found | ended, self._vpc),
            live_instances=frozenset(each.id for each in kinds.with_role(Role.INSTANCE, found)),
            ended_elsewhere=frozenset(id for id, each in ended.items() if ownership.clusters_named(each) - {name}),
            nodes=nodes,
            machines=ids_in(evidence.machines, "i"),
            control_plane=frozenset(handle.rpartition("/")[2] for handle in evidence.control_plane),
            nodes_stay=evidence.nodes_stay,
            keep_load_balancers=evidence.keep_load_balancers,
            kept_load_balancers=kept,
            more_kept_load_balancers=evidence.more_kept_load_balancers,
            shared_load_balancers=frozenset(each for r in resources if r.shared_with for each in r.made_for),
            bound_groups=evidence.bound_groups,
            keep_volumes=evidence.keep_volumes,
            doomed_disks=ids_in(evidence.doomed_disks, "vol"),
            kept_disks=ids_in(evidence.kept_disks, "vol"),
            more_kept_disks=evidence.more_kept_disks,
            kept_volume_names=frozenset(name for name in evidence.kept_disks if name.startswith("pvc-")),
            released_disks=ids_in(evidence.released_disks, "vol"),
            retained_disks=retained - ids_in(evidence.kept_disks - evidence.retained_disks, "vol"),
            delete_retained=evidence.delete_retained,
            is_unseen=evidence.is_unseen,
            delete_orphan_disks=evidence.delete_orphan_disks,
            doomed_load_balancers=frozenset(entry.lower() for entry in evidence.doomed_load_balancers) - kept,
            controllers_at_work=evidence.controllers_at_work,
            is_hosted=evidence.is_hosted,
            hosted_workers=workers,
            host_sweeps=ownership.swept_by_host(found, name, self._vpc) if has_host else frozenset(),
            host_takes_disks=has_host and evidence.is_unseen,
            ending=ids_in(evidence.machines, "i") | ending_last,
            ending_with_control_plane=ending_last,
        )

"""The part of `cloud` that deals with DNS records: it joins what the record has noted to what the step finds."""

from collections.abc import Callable, Collection
from functools import cache

from kube_teardown.clouds.dns.records import Dns, plain
from kube_teardown.clouds.dns.sweep import Sweep
from kube_teardown.clouds.dns.targets import Targets
from kube_teardown.clouds.resources import Role
from kube_teardown.findings import Finding
from kube_teardown.kube.core import SERVICES, Exposed
from kube_teardown.steps import dns_names
from kube_teardown.steps.dns_names import Noted
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import OVERFLOW, Note, Notes


class DnsRecords:
    def __init__(self, cluster: Cluster, connect: Callable[[], Dns | None]):
        self._cluster, self._record, self._connect = cluster, cluster.record, connect
        self._sweep: Sweep | None = None
        self._doomed: list[str] = []
        """The addresses of what the step's last look would delete."""
        self._lines: list[str] | None = None

    def witness(self, going: Collection[Exposed]) -> Notes:
        """Notes which of these objects' addresses the cloud has. Only so can a later look know that one was deleted.

        An Ingress or a Gateway with no finalizer only repeats the address of a proxy, which may be anyone's.
        """
        if not any(each.addresses for each in going) or not (dns := self._connect()):
            return {}
        holders = [each for each in going if each.type is SERVICES or each.finalizers]
        shown = {plain(address) for each in holders for address in each.addresses}
        is_first = not self._record.has_begun("load-balancers")
        return dns_names.seen_in_the_cloud(shown & dns.balancer_addresses(), is_first)

    def find(self, others: list[Finding]) -> list[Finding]:
        """`others` are the step's other findings. An address among them may be made to wait for its records."""
        noted, dns = Noted.of(self._record), self._connect()
        if not dns:
            self._lines = dns_names.unchecked(noted.names)
            return []
        targets = self._targets(dns, noted, others)
        going = {**targets.balancers, **targets.reserved}
        self._doomed = [address for address, finding in going.items() if finding.action == "delete"]
        if not (going or noted.digests or targets.doomed or targets.kept):
            self._lines = dns_names.unchecked(noted.names)
            return []
        if not self._sweep or self._sweep.dns is not dns:
            earlier, self._sweep = self._sweep, Sweep(dns, noted.instances, noted.names, self._cluster.ctx)
            if earlier:
                self._sweep.take_over(earlier)
        found = self._sweep.find(targets, others_are_done=not any(each.outstanding for each in others))
        self._lines = list(self._sweep.not_checked())
        if not noted.is_whole or OVERFLOW in self._record.noted(notes.DOOMED_LOAD_BALANCERS):
            self._lines.append(
                "DNS records for names and load balancers that did not fit into the record's annotations; they stay"
            )
        return found

    def to_note(self) -> Notes:
        return dns_names.seen_in_the_cloud(self._doomed)

    def not_checked(self) -> list[str]:
        """What the last look left out. Without one, every name, unless an earlier run has said what it left out."""
        if self._lines is not None:
            return self._lines
        is_said = "cloud" in self._record.noted(notes.FINISHED_STEPS)
        return [] if is_said else dns_names.unchecked(Noted.of(self._record).names)

    def existing(self, identities: Collection[str]) -> dict[str, bool]:
        return self._sweep.existing(identities) if self._sweep else {}

    def describe(self) -> str | None:
        return self._sweep.describe() if self._sweep else None

    def _targets(self, dns: Dns, noted: Noted, others: list[Finding]) -> Targets:
        def going(role: Role) -> dict[str, Finding]:
            found = (f for f in others if dns.roles.get(f.kind) is role and f.action != "keep" and f.external_id)
            return {plain(finding.external_id): finding for finding in found}

        def addresses(note: Note) -> set[str]:
            return {plain(each) for each in self._record.noted(note) if "/" not in each} - {OVERFLOW}

        balancers, reserved = cache(dns.balancer_addresses), cache(dns.reserved_addresses)
        return Targets(
            was_ours=lambda address: notes.digest(address) in noted.digests,
            exists=lambda address: address in balancers() or address in reserved(),
            is_unseen=lambda address: (
                dns.is_balancer_name(address) and not (dns_names.ASKED in noted.digests and noted.is_whole)
            ),
            balancers=going(Role.LOAD_BALANCER),
            reserved=going(Role.ADDRESS),
            doomed=addresses(notes.DOOMED_LOAD_BALANCERS),
            kept=addresses(notes.KEPT_LOAD_BALANCERS),
            may_be_kept=OVERFLOW in self._record.noted(notes.KEPT_LOAD_BALANCERS),
            controllers_at_work=self._cluster.uses_workload and self._record.is_pending("load-balancers"),
        )

"""One cluster in the sandbox: its record, what runs in it, and the stand-ins that serve it."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.faults import Faults, Proxy
from kube_teardown.sandbox.objects import Object, dig, is_ready, key_of
from kube_teardown.sandbox.planes.plane import Plane, kind_of
from kube_teardown.sandbox.records import Record
from kube_teardown.sandbox.standins import nodes, registry_operator
from kube_teardown.sandbox.standins.base import StandIn
from kube_teardown.sandbox.standins.load_balancer import LoadBalancer, address_of
from kube_teardown.sandbox.standins.site import Site
from kube_teardown.sandbox.waiting import until


class Surroundings(Protocol):
    """What a cluster, and the code that is given one, may ask of its sandbox."""

    folder: Path
    until_reset: ExitStack

    def env(self) -> dict[str, str]: ...

    def put_behind_proxies(self, faults: Faults, *planes: Plane, kind: type[Proxy] = Proxy) -> None: ...

    def restart_controllers(self, plane: Plane, without: Collection[str] = ()) -> None: ...


class Cluster:
    """Each `add_` method returns once the stand-ins have done their part, unless `wait` is false."""

    def __init__(self, sandbox: Surroundings, site: Site, record: Record, own_uid: str | None = None):
        self.sandbox, self.site, self.home = sandbox, site, record
        self.name, self.target = site.name, record.target
        self.management, self.workload, self.cloud = site.management, site.workload, site.cloud
        self.latency = site.latency
        """Seconds that each stand-in takes to delete something, by its name. May be changed at any time."""
        self.stand_ins: dict[str, StandIn] = {}
        self._own_uid = own_uid
        self._pools = 0
        self._expected: list[tuple[Callable[[], object], str]] = []

    @property
    def identity(self) -> str:
        """The UID of `kube-system`, as the record's kubeconfig shows it."""
        return self._own_uid or str(dig(self.workload.get("Namespace", "kube-system"), "metadata", "uid"))

    def run(self, stand_in: StandIn) -> None:
        self.stand_ins[stand_in.name] = stand_in
        stand_in.start()

    def record(self) -> Object | None:
        return self.home.plane.get(self.home.kind, self.home.key)

    def patch_record(self, patch: Object) -> Object:
        return self.home.plane.patch(self.home.kind, self.home.key, patch)

    def delete_record(self) -> None:
        self.home.plane.delete(self.home.kind, self.home.key)

    def credentials(self) -> Object | None:
        key = self.home.credentials_key
        return self.management.get("Secret", key) if key else None

    def machines(self) -> list[Object]:
        return self.workload.list("Machine")

    def populate(self) -> None:
        """Adds objects for every step. One disk is `Retain`, and is all that a teardown should leave."""
        if (missing := 3 - len(self.machines())) > 0:
            self.add_machines(missing)
        self.add_credentials_request("image-registry", wait=False)
        self.add_credentials_request("csi-driver", wait=False)
        self.add_load_balancer("shop/web", wait=False)
        self.add_load_balancer("shop/api", wait=False)
        self.add_ingress("shop/storefront", wait=False)
        self.add_gateway("shop/edge", wait=False)
        self.add_claim("shop/uploads", wait=False)
        self.add_claim("shop/ledger", retain=True, wait=False)
        self.add_stateful_set("shop/db", replicas=2, wait=False)
        self.add_registry(wait=False)
        self.settle()

    def add_machines(self, count: int = 1, *, wait: bool = True) -> None:
        self._pools += 1
        pool = f"pool-{self._pools}"
        provider = self.cloud.dialect.provider
        machine = manifests.machine_spec("gce" if provider == "gcp" else provider)
        self._create(manifests.machine_deployment(pool, count, machine))
        machines = self.workload.informer("Machine").objects

        def have_joined() -> bool:
            ours = [m for m in list(machines.values()) if dig(m, "metadata", "labels", "pool") == pool]
            return sum(dig(m, "status", "nodeRef", "name") in self.site.ready_nodes for m in ours) >= count

        self._expect(f"the machines of {pool}", have_joined, wait)

    def add_node(self, name: str) -> None:
        """A Ready Node that no machine owns."""
        self._create(nodes.new_node(name))
        until(lambda: name in self.site.ready_nodes, f"Node {name}")

    def set_node_ready(self, name: str, ready: bool) -> None:
        self.workload.patch("Node", name, {"status": nodes.node_status(ready)}, "status")
        until(lambda: (name in self.site.ready_nodes) == ready, f"Node {name}")

    def add_load_balancer(self, key: str, *, stuck: bool = False, finalizer: bool = True, wait: bool = True) -> None:
        self._add_balancer(manifests.service(key), stuck, finalizer, wait)

    def add_ingress(self, key: str, *, stuck: bool = False, finalizer: bool = True, wait: bool = True) -> None:
        self.workload.apply(manifests.ingress_class(self.cloud.dialect))
        self._add_balancer(manifests.ingress(key, self.cloud.dialect), stuck, finalizer, wait)

    def add_gateway(self, key: str, *, stuck: bool = False, finalizer: bool = True, wait: bool = True) -> None:
        self._add_balancer(manifests.gateway(key, self.cloud.dialect), stuck, finalizer, wait)

    def add_claim(
        self, key: str, *, retain: bool = False, pod: bool = True, stuck: bool = False, wait: bool = True
    ) -> None:
        """Adds a claim and, unless `pod` is false, a pod of the same name that uses it."""
        self._add(manifests.claim(key, retain), lambda claim: dig(claim, "status", "phase") == "Bound", stuck, wait)
        if pod:
            self.add_pod(key, key.rpartition("/")[2], wait=wait)

    def add_pod(self, key: str, *claims: str, wait: bool = True) -> None:
        self._add(manifests.pod(key, *claims), is_ready, False, wait)

    def add_stateful_set(self, key: str, replicas: int = 2, *, wait: bool = True) -> None:
        def is_up(found: Object | None) -> bool:
            return bool((dig(found, "status", "availableReplicas") or 0) == replicas)

        self._add(manifests.stateful_set(key, replicas), is_up, False, wait)

    def add_registry(self, *, claim: str = "", stuck: bool = False, wait: bool = True) -> None:
        """Adds OpenShift's image registry. Its key for `unstick` is `cluster`."""
        self._add(registry_operator.new_config(claim), lambda config: dig(config, "status", "conditions"), stuck, wait)

    def add_credentials_request(self, name: str, *, stuck: bool = False, wait: bool = True) -> None:
        key = name if "/" in name else f"openshift-cloud-credential-operator/{name}"
        self._add(manifests.credentials_request(key), lambda found: dig(found, "status", "provisioned"), stuck, wait)

    def settle(self) -> None:
        """Waits for all that was added with `wait=False`."""
        while self._expected:
            until(*self._expected.pop(0), seconds=300)

    def stick(self, key: str) -> None:
        """From now on, the cloud denies the deletion of what stands behind that object."""
        self.site.stuck.add(key)

    def unstick(self, key: str) -> None:
        self.site.stuck.remove(key)
        self.site.wake()

    def pause(self, stand_in: str) -> None:
        if stand_in not in self.stand_ins:
            raise TeardownError(f"{self.name} has no stand-in {stand_in!r}; it has: {', '.join(self.stand_ins)}")
        self.site.paused.add(stand_in)

    def resume(self, stand_in: str) -> None:
        self.site.paused.remove(stand_in)
        self.site.wake()

    def behind_proxy(self, rate: float = 0, seed: int = 0) -> Faults:
        """Points the sandbox's kubeconfig, and this record's, at proxies that inject faults."""
        if self._own_uid:
            raise TeardownError(f"{self.name} has its own identity, whose proxy injects no faults")
        faults = Faults(rate, seed)
        self.sandbox.put_behind_proxies(faults, self.management, self.workload)
        self.home.write_kubeconfig()
        return faults

    def _add_balancer(self, body: Object, stuck: bool, finalizer: bool, wait: bool) -> None:
        if not finalizer:
            self.site.without_finalizer.add(key_of(body))
        self._add(body, address_of, stuck, wait)

    def _add(self, body: Object, is_settled: Callable[[Object | None], object], stuck: bool, wait: bool) -> None:
        key = key_of(body)
        if stuck:
            self.stick(key)
        self._create(body)
        objects = self.workload.informer(kind_of(body)).objects
        self._expect(f"{body['kind']} {key}", lambda: is_settled(objects.get(key)), wait)

    def _create(self, body: Object) -> None:
        if LoadBalancer.name not in self.stand_ins:
            raise TeardownError(
                f"an earlier cluster has the plane {self.workload.name}; give {self.name} another plane"
            )
        self.workload.create(body)

    def _expect(self, what: str, probe: Callable[[], object], wait: bool) -> None:
        what += " to settle (the stand-ins need a Ready node)"
        if wait:
            until(probe, what)
        else:
            self._expected.append((probe, what))

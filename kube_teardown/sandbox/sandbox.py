"""The sandbox as a whole: its planes, its clusters, and what the API servers saw of them."""

import importlib
import os
import re
import threading
import uuid
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from kube_teardown.errors import BadInputError
from kube_teardown.sandbox import records
from kube_teardown.sandbox.clouds import offline
from kube_teardown.sandbox.clouds.cloud import Account, CloudSandbox, MemoryCloud
from kube_teardown.sandbox.clouds.rest import RestServer
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.dialect import AWS
from kube_teardown.sandbox.faults import Faults, Proxy
from kube_teardown.sandbox.host.folder import Folder
from kube_teardown.sandbox.host.processes import LOOPBACK
from kube_teardown.sandbox.objects import new, uid_of
from kube_teardown.sandbox.own_identity import IdentityProxy
from kube_teardown.sandbox.planes import binaries, crds
from kube_teardown.sandbox.planes.kind import KindServers
from kube_teardown.sandbox.planes.local import LocalServers
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.planes.purge import Purge
from kube_teardown.sandbox.planes.servers import Servers, kubeconfig_text
from kube_teardown.sandbox.referees.audit import Request
from kube_teardown.sandbox.referees.history import BUILT_IN_KINDS, Change, History
from kube_teardown.sandbox.standins import IN_EVERY_WORKLOAD, csi
from kube_teardown.sandbox.standins.kubermatic_cluster import KubermaticCluster
from kube_teardown.sandbox.standins.queue import WorkQueue
from kube_teardown.sandbox.standins.site import DEFAULT_LATENCY, Site
from kube_teardown.sandbox.waiting import until

if TYPE_CHECKING:
    from kube_teardown.sandbox.clouds.aws import AwsSandbox

MANAGEMENT = "management"
RecordType = Literal["managed", "kubermatic", "kubermatic-2020", "context"]
CLOUDS = {"aws": "AwsSandbox", "gcp": "GcpSandbox", "azure": "AzureSandbox"}
"""The class that each package under `clouds` offers."""


@dataclass
class _Running:
    plane: Plane
    crds: tuple[crds.Crd, ...]
    history: History
    purge: Purge
    needs_restart: bool = False


class Sandbox:
    def __init__(self, crds: Path | str | None = None, *, kind: bool = False):
        self._crds_folder = Path(crds) if crds else None
        self._on_kind = kind
        self._exits = ExitStack()
        self._lock = threading.Lock()
        self._running: dict[str, _Running] = {}
        self._proxies: list[Proxy] = []
        self._clouds: dict[str, CloudSandbox] = {}
        self._blanks = offline.blanks()
        self.clusters: list[Cluster] = []
        self.until_reset = ExitStack()
        """Closed at the next reset, or when the sandbox ends."""

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._exits.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @property
    def neighbour(self) -> Plane:
        return self.plane("neighbour")

    def plane(self, name: str) -> Plane:
        """A workload plane of that name, started at the first call."""
        if not re.fullmatch(r"[a-z][-a-z0-9]*", name):
            raise BadInputError(f"{name!r} is no name for a plane")
        with self._lock:
            if name not in self._running:
                self._running[name] = self._start_plane(name)
                self.write_kubeconfig()
            return self._running[name].plane

    def cloud(self, name: str) -> Any:
        """The stand-in for that cloud, started at the first call."""
        if name not in CLOUDS:
            raise BadInputError(f"the sandbox has no cloud {name!r}; it has: {', '.join(CLOUDS)}")
        if name not in self._clouds:
            package = importlib.import_module(f"kube_teardown.sandbox.clouds.{name}")
            self._clouds[name] = self._exits.enter_context(getattr(package, CLOUDS[name])())
        return self._clouds[name]

    @property
    def aws(self) -> "AwsSandbox":
        return cast("AwsSandbox", self.cloud("aws"))

    @property
    def gcp(self) -> Any:
        return self.cloud("gcp")

    @property
    def azure(self) -> Any:
        return self.cloud("azure")

    @property
    def crashes(self) -> list[Exception]:
        """Bugs in the stand-ins since the last reset."""
        for cloud in self._clouds.values():
            while isinstance(cloud, RestServer) and cloud.crashes:
                self._queue.crashes.append(cloud.crashes.pop(0))
        return self._queue.crashes

    def env(self) -> dict[str, str]:
        """What to set so that a command reaches this sandbox, and none of the user's clusters or accounts."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "kubectl"),
            "PATH": os.pathsep.join((str(self.folder / "bin"), os.environ.get("PATH", os.defpath))),
            "NO_PROXY": LOOPBACK,
            "no_proxy": LOOPBACK,
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_HOME": str(self.folder / "prefect"),
            **self._blanks,
            **offline.env(),
            **{name: value for cloud in self._clouds.values() for name, value in cloud.env().items()},
        }

    def cluster(
        self,
        name: str = "a1b2",
        record: RecordType = "managed",
        *,
        cloud: str | None = None,
        aws: bool = False,
        beside: Cluster | None = None,
        plane: Plane | str | None = None,
        latency: float | Mapping[str, float] = DEFAULT_LATENCY,
        kubermatic_controller: bool = False,
        own_identity: bool = False,
    ) -> Cluster:
        """The first cluster on a plane gets its stand-ins. Later ones are only records that point at it.

        `cloud` names the stand-in cloud that it lives in; `aws=True` is short for `cloud="aws"`. With `beside`, it
        shares that cluster's network or resource group.
        With `own_identity`, the record's kubeconfig shows a `kube-system` UID that no other record's does.
        """
        workload = self.plane(plane) if isinstance(plane, str) else plane or self.workload
        cloud = cloud or ("aws" if aws else None)
        account: Account | None = self.cloud(cloud).cloud(name, beside and beside.cloud) if cloud else None
        is_first = all(other.workload is not workload for other in self.clusters)
        if account:
            account.install(workload)
            if is_first and account.dialect is not AWS:
                _replace_storage_classes(workload, account.dialect.csi_driver)
        home = self._record(name, record, workload, account, kubermatic_controller)
        own_uid = self._give_identity(home, workload) if own_identity else None
        home.create()
        site = Site(
            name,
            self.management,
            workload,
            account or MemoryCloud(),
            self._queue,
            latency,
            home.credentials_key,
        )
        cluster = Cluster(self, site, home, own_uid)
        if is_first:
            for stand_in in IN_EVERY_WORKLOAD:
                cluster.run(stand_in(site))
        if kubermatic_controller and isinstance(home, records.KubermaticRecord):
            cluster.run(KubermaticCluster(site, home))
        self.clusters.append(cluster)
        return cluster

    def audit(self, user: str | None = None) -> list[Request]:
        """Requests since the last reset, oldest first, without the sandbox's and the controllers' reads."""
        requests = [request for running in self._running.values() for request in running.plane.audit_log.read()]
        return sorted((r for r in requests if user in (None, r.user)), key=lambda request: request.received)

    def history(self) -> list[Change]:
        """Changes since the last reset, oldest first."""
        changes: list[Change] = []
        for running in self._running.values():
            running.plane.catch_up(_written(running.plane))
            changes += running.history.changes
        return sorted(changes, key=lambda c: c.revision if self._servers.shares_revisions else c.time)

    def put_behind_proxies(self, faults: Faults, *planes: Plane, kind: type[Proxy] = Proxy) -> None:
        for plane in dict.fromkeys(planes):
            self._proxies.append(proxy := kind(plane, faults))
            plane.front_url = proxy.url
        self.write_kubeconfig()

    def restart_controllers(self, plane: Plane, without: Collection[str] = (), adding: Collection[str] = ()) -> None:
        """Restarts the plane's kube-controller-manager. The next reset brings back the usual controllers."""
        if not isinstance(self._servers, LocalServers):
            if not without:  # kind runs the namespace controller from the start.
                return
            raise BadInputError("no controller can be switched off on kind")
        self._running[plane.name].needs_restart = True
        self._servers.start_controllers(plane.name, without, adding)

    def reset(self) -> None:
        self._stop_clusters()
        self._queue.drain()
        self._queue.crashes.clear()
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._reset_plane, self._running.values()))
        for cloud in self._clouds.values():
            cloud.reset()
        self.write_kubeconfig()

    def _start(self) -> None:
        self._definitions = crds.Definitions(self._crds_folder)
        programs = binaries.fetch()
        folder = Folder("sandbox")
        self._exits.callback(folder.remove)
        self.folder, self.kubeconfig = folder.path, folder.path / "kubeconfig"
        (self.folder / "bin").mkdir()
        (self.folder / "bin" / "kubectl").symlink_to(programs / "kubectl")
        # Closed after the servers have stopped, which is what ends a start that Ctrl-C interrupted.
        pool = self._exits.enter_context(ThreadPoolExecutor())
        self._servers: Servers = KindServers(self.folder) if self._on_kind else LocalServers(self.folder, programs)
        self._exits.callback(self._servers.stop)
        self._planes = self._exits.enter_context(ExitStack())
        self._queue = WorkQueue()
        self._exits.callback(self._queue.close)
        self._exits.callback(self._stop_clusters)
        for running in pool.map(self._start_plane, (MANAGEMENT, "workload")):
            self._running[running.plane.name] = running
        self.management, self.workload = (running.plane for running in self._running.values())
        self.write_kubeconfig()

    def _start_plane(self, name: str) -> _Running:
        plane = Plane(name, self._servers.start_api(name))
        self._planes.callback(plane.close)
        custom = crds.IN_MANAGEMENT if name == MANAGEMENT else crds.IN_WORKLOADS
        self._definitions.install(plane, custom)
        self._servers.start_controllers(name)
        for storage_class in csi.storage_classes():
            plane.apply(storage_class)
        history = History(name)
        for kind in (*BUILT_IN_KINDS, *(crd.resource.name for crd in custom)):
            history.follow(plane.resource(kind).kind, plane.informer(kind))
        _await_garbage_collector(plane)
        running = _Running(plane, custom, history, Purge(plane))
        _forget(running)
        return running

    def _reset_plane(self, running: _Running) -> None:
        plane = running.plane
        written = running.purge.run()
        restart, running.needs_restart = running.needs_restart, False
        if changed := tuple(crd for crd in running.crds if ("customresourcedefinitions", crd.name) in written):
            self._definitions.install(plane, changed)
            for crd in changed:
                plane.informer(crd.resource.name).interrupt()
            # Only machines have owners, and the collector would take 30 s to see that they are back.
            restart |= any(crd.kind.startswith("Machine") for crd in changed)
        if restart:
            self._servers.start_controllers(plane.name)
            _await_garbage_collector(plane)
        if any(resource == "storageclasses" for resource, _ in written):
            _replace_storage_classes(plane, csi.DRIVER)
        if written or restart:
            _forget(running, {resource for resource, _ in written})

    def _record(
        self, name: str, type: RecordType, workload: Plane, account: Account | None, alive: bool
    ) -> records.Record:
        if type in ("kubermatic", "kubermatic-2020"):
            of_2020 = type == "kubermatic-2020"
            return records.KubermaticRecord(name, self.management, workload, account, of_2020=of_2020, alive=alive)
        if alive or type not in ("managed", "context"):
            raise BadInputError(f"there is no record of type {type!r}" + " under Kubermatic's controller" * alive)
        if type == "context":
            return records.ContextRecord(workload)
        return records.ManagedRecord(name, self.management, workload, account)

    def _give_identity(self, record: records.Record, workload: Plane) -> str:
        if not record.kubeconfig_key:
            raise BadInputError(f"{record.target} has no kubeconfig of its own, so it cannot have its own identity")
        proxy = next((p for p in self._proxies if isinstance(p, IdentityProxy) and p.plane is workload), None)
        if proxy is None:
            self._proxies.append(proxy := IdentityProxy(workload))
        uid = str(uuid.uuid4())
        record.own_url = proxy.url_for(uid)
        return uid

    def _stop_clusters(self) -> None:
        self.until_reset.close()
        while self.clusters:
            self.clusters.pop().site.stop()
        while self._proxies:
            proxy = self._proxies.pop()
            proxy.plane.front_url = proxy.plane.url
            proxy.close()

    def write_kubeconfig(self) -> None:
        self.kubeconfig.write_text(kubeconfig_text({name: r.plane.context() for name, r in self._running.items()}))


def _replace_storage_classes(plane: Plane, driver: str) -> None:
    for storage_class in csi.storage_classes(driver):
        plane.delete("StorageClass", storage_class["metadata"]["name"])
        plane.apply(storage_class)


def _written(plane: Plane) -> set[str]:
    return {request.resource for request in plane.audit_log.read() if request.is_write and not request.dry_run}


def _forget(running: _Running, written: set[str] | None = None) -> None:
    """Empties the history and the audit log. `written` is what the purge has taken from that log already."""
    running.plane.catch_up(None if written is None else written | _written(running.plane))
    running.history.changes.clear()
    running.plane.audit_log.take()


def _await_garbage_collector(plane: Plane) -> None:
    """Waits until the garbage collector deletes an orphan. It is the slowest controller to start."""
    owner = plane.create(new("v1", "ConfigMap", "default/sandbox-owner"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "sandbox-owner", "uid": uid_of(owner)}
    plane.create(new("v1", "ConfigMap", "default/sandbox-orphan", {"ownerReferences": [reference]}))
    plane.delete("ConfigMap", "default/sandbox-owner")
    until(lambda: not plane.get("ConfigMap", "default/sandbox-orphan"), f"the controllers of {plane.name}", 180)

"""Where a volume's data lies: on which disk, on which machine, or behind which pods of the cluster itself."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from kube_teardown import controllers
from kube_teardown.keeping.contents import Contents
from kube_teardown.kube.core import Exposed, Pod, Volume

_ON_NODES = re.compile(r"driver\.longhorn\.io|.*openebs\.io|topolvm\.(io|cybozu\.com)")
"""Drivers that keep the data on the cluster's own machines."""
_WORD = re.compile(r"[-.\w]+")


def disk_key(volume: Volume) -> str:
    """A key that is equal for two volumes of one disk, whether by CSI or in-tree, with a zone or without.

    A folder on a machine or a file server counts as a disk. Empty if nothing tells where the data lies.
    """
    if share := volume.spec.share:
        return share.path and f"{share.server.lower() or sorted(share.monitors)} {posixpath.normpath(share.path)}"
    if folder := volume.spec.folder:
        return f"{sorted(volume.places)} {posixpath.normpath(folder.path)}"
    if not volume.disk:
        return ""
    disk = volume.disk.lower()
    last = disk.rpartition("/")[2]
    drivers = controllers.disk_drivers()
    is_an_id = any(each.disk_ids and re.fullmatch(each.disk_ids, last) for each in drivers)
    if is_an_id or any(re.fullmatch(each.disk_paths, disk) for each in drivers):
        return last
    csi = volume.spec.csi
    return f"{csi.driver} {disk}" if csi and not _is_a_clouds(csi.driver) else disk


def _is_a_clouds(driver: str) -> bool:
    return any(re.fullmatch(each.names, driver) for each in controllers.disk_drivers())


def left_by_driver(volume: Volume) -> str:
    """What stays of its data when its driver deletes it. Empty if nothing is known to."""
    name = volume.spec.csi.driver if volume.spec.csi else ""
    driver = next((each for each in controllers.disk_drivers() if re.fullmatch(each.names, name)), None)
    return driver.leaves.format(volume.disk.partition(":")[0]) if driver else ""


def may_be_served(volume: Volume) -> bool:
    """Whether a pod of the cluster may serve the volume. None serves a cloud's disk or a folder on a machine."""
    csi = volume.spec.csi
    return not _is_a_clouds(csi.driver) if csi else volume.spec.share is not None


def lies_on_nodes(volume: Volume) -> bool:
    csi = volume.spec.csi
    return volume.spec.folder is not None or bool(csi and _ON_NODES.fullmatch(csi.driver))


class Servers:
    """Which pods serve a volume: those behind the address that it names, its provisioner's, or its driver's.

    Only pods that use a claim matter, since no other is deleted before the nodes.
    """

    def __init__(self, contents: Contents):
        self._contents = contents
        self._by_provisioner: dict[str, list[Pod]] = {}
        self._by_service: dict[str, list[Pod]] = {}
        self._by_namespace: dict[str, list[Pod]] = defaultdict(list)
        self._by_ip = {pod.status.pod_ip: pod for pod in contents.pods}
        for pod in contents.pods:
            self._by_namespace[pod.namespace].append(pod)
        self._services = {name: s for s in contents.services for name in _names(s)}

    def services(self, volume: Volume) -> list[Exposed]:
        """The Services that the volume is mounted through."""
        return [self._services[word] for word in _addresses(volume) if word in self._services]

    def pods(self, volume: Volume) -> list[Pod]:
        if not may_be_served(volume):
            return []
        found = [self._by_ip[word] for word in _addresses(volume) if word in self._by_ip]
        for service in self.services(volume):
            if service.uid not in self._by_service:
                near = self._by_namespace[service.namespace]
                self._by_service[service.uid] = [pod for pod in near if pod.is_behind(service)]
            found += self._by_service[service.uid]
        if (name := volume.provisioner) and name not in self._by_provisioner:
            self._by_provisioner[name] = [pod for pod in self._contents.pods if pod.is_given(name)]
        found += self._by_provisioner.get(name, ())
        if (csi := volume.spec.csi) and csi.driver.endswith(".csi.ceph.com"):  # Rook's cluster id is a namespace.
            found += self._by_namespace[csi.volume_attributes.get("clusterID", "")]
        claim = self._contents.claim_of(volume)
        return [pod for pod in found if not claim or claim not in self._contents.claims_of(pod)]


def _names(service: Exposed) -> Iterator[str]:
    yield from filter(None, (service.spec.cluster_ip, *service.addresses))
    yield f"{service.name}.{service.namespace}"


def _addresses(volume: Volume) -> Iterator[str]:
    share, csi = volume.spec.share, volume.spec.csi
    texts = [share.server, *share.monitors] if share else list(csi.volume_attributes.values()) if csi else []
    return (word.partition(".svc")[0] for text in texts for word in _WORD.findall(text) if "." in word)

"""The real CSI provisioner in place of the stand-in, with the host-path driver, whose disks are folders."""

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.standins.csi import DRIVER, Csi

_PROGRAMS = _PROVISIONER, _PLUGIN = "csi-provisioner", "hostpathplugin"
REQUIRES = Requirement("csi", _PROGRAMS)


class Provisioner:
    """Runs until the next reset. It has the stand-in's driver name, and so serves `cluster.add_claim`.

    Give it no block volume, for which the driver would set up a loop device. With no kubelet it mounts nothing.
    """

    def __init__(self, cluster: Cluster, supply: Supplied):
        cluster.pause(Csi.name)
        plugin, provisioner = (supply.program(cluster.sandbox, name) for name in (_PLUGIN, _PROVISIONER))
        self._disks, socket = plugin.home / "disks", plugin.home / "csi.sock"
        flags = {
            "drivername": DRIVER,
            "endpoint": f"unix://{socket}",
            "statedir": self._disks,
            "nodeid": "sandbox",
            "enable-topology": "false",
            # As a cloud's driver does. The provisioner then deletes no disk that is attached.
            "enable-attach": "true",
        }
        plugin.start(flags).wait_until(socket.exists)
        process = provisioner.start({"csi-address": socket, "kubeconfig": provisioner.kubeconfig(cluster.workload)})
        # It ends at once if the driver was linked without a version. Only its log says that it got further.
        log = provisioner.home / f"{_PROVISIONER}.log"
        process.wait_until(lambda: "Started provisioner controller" in log.read_text())

    def disks(self) -> list[str]:
        return sorted(each.name for each in self._disks.iterdir() if each.is_dir())

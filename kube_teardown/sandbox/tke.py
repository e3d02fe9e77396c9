"""TKE's API for machines, whose DELETE and `/finalize` no CRD can imitate.

A CRD stores and watches the objects, and a proxy before the management plane answers those two requests.
There is no controller: the teardown does that work.
"""

import json
import re
from ipaddress import ip_address

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.faults import Exchange, Faults, Proxy
from kube_teardown.sandbox.objects import Object, is_deleting, new, uid_of
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.standins.nodes import new_node

API = "platform.tkestack.io/v1"
MACHINE = "Machine.platform.tkestack.io"
_STORED = "sandbox.invalid/stored"
"""Keeps the object through its first DELETE, as TKE's storage does."""


class _TkeExchange(Exchange):
    def _forward(self, body: bytes, fault: str | None) -> None:
        match = re.fullmatch(rf"/apis/{API}/machines/([^/?]+)(/finalize)?", self.path)
        plane = self.server.plane
        if match and match[2]:
            self.path = self.path.removesuffix("/finalize")
        elif match and self.command == "DELETE" and (machine := plane.get(MACHINE, match[1])) and is_deleting(machine):
            uid = json.loads(body or "{}").get("preconditions", {}).get("uid", uid_of(machine))
            if uid != uid_of(machine) or machine["spec"].get("finalizers"):
                self._reply(409, json.dumps({"message": "another UID, or tokens remain"}).encode())
                return
            plane.patch(MACHINE, match[1], {"metadata": {"uid": uid, "finalizers": None}})
        super()._forward(body, fault)


class _TkeProxy(Proxy):
    def __init__(self, plane: Plane, faults: Faults):
        super().__init__(plane, faults)
        self.RequestHandlerClass = _TkeExchange


class Tke:
    def __init__(self, cluster: Cluster):
        """Makes TKE the cluster's machine system."""
        self._cluster, self.faults = cluster, Faults()
        cluster.sandbox.put_behind_proxies(self.faults, cluster.management, kind=_TkeProxy)
        cluster.patch_record({"spec": {"machines": {"type": "tke"}}})

    def add_machine(self, name: str, ip: str, node: str = "", labelled: bool = True, **spec: object) -> Object:
        """Adds a Machine and its Node. The Node is named `ip`, or is named `node` and may have `ip` in a label."""
        labels = {"platform.tkestack.io/machine-ip": ip} if node and labelled else None
        body = new_node(node or ip, labels=labels)
        body["status"]["addresses"] = [{"type": "InternalIP", "address": str(ip_address(ip))}]
        self._cluster.workload.create(body)
        spec = {"clusterName": self._cluster.name, "ip": ip, "finalizers": ["machine"], **spec}
        applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"spec": spec})}
        metadata = {"finalizers": [_STORED], "annotations": applied}
        return self._cluster.management.create(new(API, "Machine", name, metadata, spec=spec))

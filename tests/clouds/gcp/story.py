"""A cluster in the stand-in for Google Cloud, and what a record would have noted of it, with no API server."""

import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from kube_teardown.clouds import gcp
from kube_teardown.clouds.gcp import marks
from kube_teardown.clouds.marks import mark
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import TransientError
from kube_teardown.kube.core import GATEWAYS, INGRESSES, SERVICES, Exposed
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.gcp.account import GCP
from kube_teardown.sandbox.clouds.gcp.home import with_uid
from kube_teardown.spec import GcpSpec
from tests.support.direct import ShortBackOff

ROLE = Path(__file__).parents[3] / "deploy" / "gcp-role.yaml"
KEEP = "kube-teardown-keep"
INTERNAL = {"networking.gke.io/load-balancer-type": "Internal"}


class Story:
    def __init__(self, account):
        self.account, self.server, self.home = account, account.sandbox, account.home
        self.noted = defaultdict(set, marks={mark(marks.CLUSTER_ID, self.home.uid)})
        self.instance = self.node()

    def neighbour(self, restored=False):
        """It has the same name, project and network. A restored one also has the ConfigMap `ingress-uid`."""
        account = self.server.cloud(self.home.name, self.account)
        if restored:
            account.home.uid = account.home.provider_uid = self.home.uid
        return Story(account)

    def node(self):
        instance, uid = self.account.machines.add_instance(f"node-{uuid.uuid4().hex[:8]}"), str(uuid.uuid4())
        self.account.machines.add_route(instance, uid)
        self.noted["nodes"].add(self.account.provider_id(instance))
        self.noted["marks"].add(mark(marks.NODE, marks.digest(uid), marks.digest(instance)))
        return instance

    def end_nodes(self):
        self.noted["machines"] |= self.noted["nodes"]
        for instance in self.account.machines.instances():
            self.server.delete(instance)

    def service(self, key, annotations=None, fate="doomed", **spec):
        return self._expose(SERVICES, manifests.service(key), annotations, fate, spec)

    def ingress(self, key, annotations=None, fate="doomed", **spec):
        return self._expose(INGRESSES, manifests.ingress(key, GCP), annotations, fate, spec)

    def gateway(self, key, fate="doomed", **spec):
        return self._expose(GATEWAYS, manifests.gateway(key, GCP), None, fate, spec)

    def _expose(self, kind, body, annotations, fate, spec):
        """Returns the forwarding rule. With no `fate`, the object went before the teardown."""
        body = with_uid(body)
        body["metadata"]["annotations"], body["spec"] = annotations or {}, body["spec"] | spec
        rule = self.account.create("load-balancer", "", body)
        if fate:
            self.note(kind, body, self.account.address(rule), self.account.annotations(rule), fate)
        return rule

    def note(self, kind, body, address, annotations, fate="doomed"):
        metadata = body["metadata"] | {"finalizers": [GCP.finalizers[kind.name]]}
        metadata["annotations"] = metadata.get("annotations", {}) | annotations
        status = {"loadBalancer": {"ingress": [{"ip": address}]}}
        exposed = Exposed.model_validate({"metadata": metadata, "spec": body["spec"], "status": status})
        exposed.served_as = kind
        self.noted["marks"].update(gcp.marks_of_balancer(exposed))
        self.noted[f"{fate}_load_balancers"] |= {f"{exposed.namespace}/{exposed.name}", address}

    def parts(self, *rules):
        return {part.id for rule in rules for part in self.account.balancers.parts[rule]}

    def disk(self, *notes, handle="{id}"):
        """`notes` are the fields of the evidence that get its handle."""
        id = self.account.machines.add_disk(f"pvc-{uuid.uuid4()}", manifests.claim("shop/data"))
        for note in notes:
            self.noted[note].add(handle.format(id=id, name=name_of(id)))
        return id

    def attach(self, disk, instance, **more):
        disks = [*self.server.get(instance)["disks"], {"source": disk, "deviceName": "data", **more}]
        self.server.patch(instance, disks=disks)

    def evidence(self, **more):
        noted = {key: frozenset(values) for key, values in self.noted.items()}
        return Evidence(**{"cluster_uid": self.home.kube_system_uid, "network": self.home.network} | noted | more)

    def connect(self, secret=(), timeout=60, **settings):
        secret = self.account.secret_data() if secret == () else secret
        return gcp.connect(GcpSpec(**settings), secret, RunContext(timeout, clock=ShortBackOff()))

    def find(self, cloud=None, **evidence):
        return {each.name: each for each in (cloud or self.connect()).find(self.evidence(**evidence))}

    def clean(self, cloud=None, **evidence):
        """Stands in for the gate. Returns the last findings by id, once all that is left is kept or blocked."""
        cloud = cloud or self.connect()
        for _ in range(20):
            found = self.find(cloud, may_poll=True, **evidence)
            if not (ready := [each for each in found.values() if each.act]):
                assert all(each.problem or not each.outstanding for each in found.values()), found
                return found
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(_attempt, ready))
        raise AssertionError(f"still there: {ready}")


def _attempt(finding):
    with suppress(TransientError):
        finding.act()


def name_of(id):
    return id.rpartition("/")[2]


def left_over(found):
    return {id for id, finding in found.items() if finding.left_over}


def deletes(server):
    return [call for call in server.calls if call.method == "DELETE"]

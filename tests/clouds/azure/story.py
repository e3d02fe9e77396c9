"""A cluster in the stand-in for Azure, and what a record would have noted of it, with no API server."""

import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kube_teardown.clouds import azure
from kube_teardown.clouds.azure import marks
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import TransientError
from kube_teardown.kube.core import SERVICES, Exposed, Node
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX
from kube_teardown.sandbox.objects import new
from kube_teardown.spec import AzureSpec
from tests.support.direct import ShortBackOff

KEEP = "kube-teardown-keep"
INTERNAL = {f"{PREFIX}load-balancer-internal": "true"}
LINKED = INTERNAL | {f"{PREFIX}pls-create": "true"}
RETAINED = ("kept_disks", "retained_disks")


class Story:
    def __init__(self, account):
        self.account, self.server, self.network = account, account.sandbox, account.network
        self.resources, self.noted = self.server.resources, defaultdict(set)
        self.machine = self.node()

    def neighbour(self, in_scale_set=False):
        """It has the same name, resource group and network."""
        account = self.server.cloud("shop", self.account)
        account.in_scale_set = in_scale_set
        return Story(account)

    def node(self):
        name = f"Node-{uuid.uuid4().hex[:8]}"
        machine = self.account.machines.made[self.account.add_machine(name)]
        pods, provider_id = self.resources[machine.route]["properties"]["addressPrefix"], self.provider_id(machine)
        spec = {"providerID": provider_id, "podCIDRs": [pods]}
        status = {"addresses": [{"type": "InternalIP", "address": machine.ip}]}
        node = Node.model_validate(new("v1", "Node", name, {"uid": name}, spec=spec, status=status))
        self.noted["nodes"].add(provider_id)
        self.noted["marks"].update(marks.of_node(node))
        return machine

    def provider_id(self, machine):
        return self.account.provider_id(machine.id)

    def end_nodes(self):
        """Leaves their routes."""
        self.noted["machines"] |= self.noted["nodes"]
        for machine in self.account.machines.alive():
            self.resources.delete(machine.id)

    def service(self, key, annotations=None, fate="doomed", port=80, **spec):
        """With no `fate`, the Service went before the teardown."""
        metadata = {"uid": str(uuid.uuid4()), "annotations": annotations or {}}
        body = new("v1", "Service", key, metadata, spec={"ports": [{"port": port}], **spec})
        made = self.account.exposures[self.account.create("load-balancer", key, body)]
        if fate:
            self.note(SERVICES, body)
            self.noted[f"{fate}_load_balancers"] |= {key, made.ip}
        return made

    def note(self, kind, body):
        exposed = Exposed.model_validate(body)
        exposed.served_as = kind
        self.noted["marks"].update(azure.marks_of_balancer(exposed))

    def disk(self, *notes, spelt=str):
        """`notes` are the fields of the evidence that get its handle."""
        id = self.account.create("disk", f"pvc-{uuid.uuid4()}", new("v1", "PersistentVolumeClaim", "shop/data"))
        for note in notes:
            self.noted[note].add(spelt(id))
        return id

    def tag(self, id, value="true", key=KEEP):
        self.resources.set_tags(id, self.resources[id].get("tags", {}) | {key: value})

    def keep_tag(self, id):
        return self.resources[id].get("tags", {}).get(KEEP)

    def destinations(self, rule):
        properties = self.resources[rule]["properties"]
        return {properties.get("destinationAddressPrefix"), *properties["destinationAddressPrefixes"]} - {None}

    def evidence(self, **more):
        noted = {key: frozenset(values) for key, values in self.noted.items()}
        more = {key: frozenset(value) if isinstance(value, set) else value for key, value in more.items()}
        return Evidence(**{"network": self.network.virtual_network.lower()} | noted | more)

    def connect(self, secret=(), ctx=None, **settings):
        secret = self.account.secret_data() if secret == () else secret
        spec = AzureSpec(**{"resource_group": self.account.resource_group} | settings)
        return azure.connect(spec, secret, ctx or RunContext(60, clock=ShortBackOff()))

    def find(self, cloud=None, **evidence):
        return Found((each.name, each) for each in (cloud or self.connect()).find(self.evidence(**evidence)))

    def clean(self, cloud=None, **evidence):
        """Stands in for the gate. Returns the last findings, once all that is left is kept or blocked."""
        cloud = cloud or self.connect()
        for _ in range(20):
            found = self.find(cloud, may_poll=True, **evidence)
            if not (ready := [each for each in found.values() if each.act]):
                waiting = [each for each in found.values() if each.outstanding]
                assert not waiting or any(each.problem for each in waiting), waiting
                return found
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(_attempt, ready))
        raise AssertionError(f"still there: {ready}")


class Found(dict):
    """Findings by name, which can be asked for by id."""

    def __missing__(self, id):
        return dict(self)[name_of(id)]

    def having(self, field):
        return {name for name, finding in self.items() if getattr(finding, field)}


def _attempt(finding):
    with suppress(TransientError):
        finding.act()


def name_of(id):
    """As the report has it."""
    _, _, _, _, group, _, _, *rest = id.lower().split("/")
    return "/".join((group, *rest))


def names(*ids):
    return set(map(name_of, ids))


def state(server):
    """All that exists, field for field, but for the etags."""

    def bare(value):
        if isinstance(value, dict):
            return {key: bare(each) for key, each in value.items() if key != "etag"}
        return [*map(bare, value)] if isinstance(value, list) else value

    return {each["id"]: bare(each) for each in server.resources.find()}


def once_before(server, method, change):
    """Someone else's change, just before our next such call to Resource Manager."""
    pending = [change]
    server.faults.before_call.append(lambda call: call.action and call.method == method and pending and pending.pop()())

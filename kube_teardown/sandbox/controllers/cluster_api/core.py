"""Starts Cluster API's core manager, and registers its webhooks with the management plane."""

import base64

from kube_teardown.kube.errors import ApiError
from kube_teardown.sandbox import identities
from kube_teardown.sandbox.cluster import Surroundings
from kube_teardown.sandbox.controllers.cluster_api import provider
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.host.processes import LOOPBACK, Port, Process
from kube_teardown.sandbox.objects import Object, new
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.standins.cluster_api import API, GROUP, NAMESPACE

_ADMISSION = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
REQUIRES = Requirement("cluster-api", ("manager",), (f"clusters.{GROUP}", f"clusterclasses.{GROUP}", *_ADMISSION))


def start(sandbox: Surroundings, plane: Plane, workload: Plane, supplied: Supplied) -> Process:
    program, port = supplied.program(sandbox, "manager"), Port()
    sandbox.until_reset.callback(port.release)
    identities.write_certificates(program.home)
    authority = base64.b64encode((program.home / "ca.crt").read_bytes()).decode()

    def calling(path: str) -> Object:
        return {"url": f"https://{LOOPBACK}:{port.number}{path}", "caBundle": authority}

    for definition in supplied.of_kind(crds.KIND):
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": calling("/convert")}
        definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    crds.serve(plane, provider.definitions())
    supplied.install_crds(sandbox, plane)
    flags = {
        "kubeconfig": program.kubeconfig(plane),
        "feature-gates": "ClusterTopology=true",
        "webhook-port": port.number,
        "webhook-cert-dir": program.home,
        "webhook-cert-name": "server.crt",
        "webhook-key-name": "server.key",
    }
    program.reach(workload.url)
    process = program.start(flags, served=[port.number])
    for configuration in (each for kind in _ADMISSION for each in supplied.of_kind(kind)):
        hooks = [
            each | {"clientConfig": calling(each["clientConfig"]["service"]["path"])}
            for each in configuration["webhooks"]
        ]
        plane.apply(configuration | {"webhooks": hooks})
    process.wait_until(lambda: _sets_defaults(plane))
    return process


def _sets_defaults(plane: Plane) -> bool:
    reference = {"apiGroup": provider.INFRASTRUCTURE, "kind": "SandboxMachine", "name": "probe"}
    spec = {"clusterName": "probe", "bootstrap": {"dataSecretName": "probe"}, "infrastructureRef": reference}
    try:
        return "labels" in plane.create(new(API, "Machine", f"{NAMESPACE}/probe", spec=spec), dry_run=True)["metadata"]
    except ApiError:
        return False

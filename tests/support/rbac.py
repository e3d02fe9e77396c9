"""The accounts of deploy/, in place of the sandbox's administrator."""

from pathlib import Path

import yaml

from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from kube_teardown.sandbox.standins import cluster_api

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("roles_of_c50538b")
IN_MANAGEMENT = "system:serviceaccount:kube-teardown:kube-teardown"
IN_WORKLOAD = "system:serviceaccount:kube-system:kube-teardown"


def manifests(name, folder=ROOT / "deploy"):
    text = (folder / name).read_text()
    return list(yaml.safe_load_all(text.replace("shoot--project--name", "shoot--ci--ci-1")))


def confine(cluster, folder, *systems, folder_of_roles=ROOT / "deploy"):
    """Returns the environment in which a command has nothing but those accounts."""
    management, workload = cluster.management, cluster.workload
    for side, plane in (("management", management), ("workload", workload)):
        extra = (f"systems/{system}-{side}.yaml" for system in systems)
        for name in (f"{side}-rbac.yaml", *(name for name in extra if (folder_of_roles / name).exists())):
            for body in manifests(name, folder_of_roles):
                plane.apply(body)
    if "tke" in systems:  # Its stand-in stores /finalize as a plain update. preflight still asks for the real right.
        (role,) = (body for body in manifests("systems/tke-management.yaml") if "rules" in body)
        role["rules"].append({"apiGroups": ["platform.tkestack.io"], "resources": ["machines"], "verbs": ["update"]})
        management.apply(role)
    keys = [cluster.home.kubeconfig_key]
    if "cluster-api" in systems:
        keys.append(f"{cluster_api.NAMESPACE}/{cluster.name}-kubeconfig")
        for body in manifests("management-rbac.yaml"):  # As that file says to.
            if body["metadata"].get("namespace") == "clusters":
                management.apply(body | {"metadata": body["metadata"] | {"namespace": cluster_api.NAMESPACE}})
    for key in filter(None, keys):
        data = dict.fromkeys(management.get("Secret", key)["data"], workload.kubeconfig(IN_WORKLOAD))
        management.apply(new("v1", "Secret", key, stringData=data))
    contexts = {management.name: management.context(IN_MANAGEMENT), workload.name: workload.context(IN_WORKLOAD)}
    (folder / "confined").write_text(kubeconfig_text(contexts))
    return {"KUBECONFIG": str(folder / "confined")}


def denied(sandbox):
    """But for the dry run that the fence is meant to deny."""
    requests = (r for r in sandbox.audit() if r.user in (IN_MANAGEMENT, IN_WORKLOAD))
    return {(r.plane, r.verb, r.resource) for r in requests if r.code == 403 and not r.dry_run}

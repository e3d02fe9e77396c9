"""What users and their operators do to a cluster before it is torn down."""

import math
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from kube_teardown.kube.errors import AdmissionError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, key_of, new, reference_to
from kube_teardown.sandbox.standins.csi import DRIVER, FINALIZER, PROVISIONED_BY
from tests.support.waiting import eventually

ADMISSION = "admissionregistration.k8s.io/v1"
CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"


def on_aws(sandbox, record="managed", name="ci-1", **options):
    cluster = sandbox.cluster(name, record, aws=True, **options)
    cluster.add_machines(1)
    return cluster


def set_aws(cluster, **settings):
    cluster.patch_record({"spec": {"cloud": {"aws": settings}}})


def tag_to_keep(sandbox, resource):
    """Tags an instance, a disk or a load balancer that is not a classic one, in AWS."""
    tags = [{"Key": "kube-teardown.dev/keep", "Value": "true"}]
    if resource.startswith("arn:"):
        sandbox.aws.client("elbv2").add_tags(ResourceArns=[resource], Tags=tags)
    else:
        sandbox.aws.client("ec2").create_tags(Resources=[resource], Tags=tags)


def own(plane, child, owner):
    """Each is a kind and a key."""
    reference = {key: value for key, value in reference_to(plane.get(*owner)).items() if key != "namespace"}
    plane.patch(*child, {"metadata": {"ownerReferences": [reference]}})


def mark(plane, kind, key, annotations):
    plane.patch(kind, key, {"metadata": {"annotations": annotations}})


def volume_of(cluster, claim):
    return cluster.workload.get(CLAIM, claim)["spec"]["volumeName"]


def add_bound_volume(cluster, key, source, policy="Delete", provisioner=DRIVER, **spec):
    """A claim, and a volume of its name that no stand-in made."""
    workload, (namespace, name) = cluster.workload, key.split("/")
    claim = manifests.claim(key)
    claim["spec"] |= {"storageClassName": "", "volumeName": name}
    made = workload.create(claim)
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, **source, **spec}
    spec |= {"persistentVolumeReclaimPolicy": policy, "claimRef": reference_to(made)}
    metadata = {"annotations": {PROVISIONED_BY: provisioner} if provisioner else {}}
    metadata["finalizers"] = [FINALIZER] if (provisioner, policy) == (DRIVER, "Delete") else []
    workload.create(new("v1", VOLUME, name, metadata, spec=spec))
    mark(workload, CLAIM, key, {"example.com/namespace": namespace})  # Or the binder would look again only in 15 s.
    eventually(lambda: dig(workload.get(CLAIM, key), "status", "phase") == "Bound", 40)


def deny(plane, kind, key, message, operation="DELETE", allowed="false", policy=None, binding=None):
    """A policy on that kind, once it bites on that object. Returns what takes it away."""
    resource, path = plane.resource(kind), plane.path(kind, key)
    rule = {
        "apiGroups": [resource.group],
        "apiVersions": ["*"],
        "resources": [resource.plural],
        "operations": [operation],
    }
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": allowed, "message": message}]}
    name = f"guard-{resource.plural}"
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicy", name, spec=spec | (policy or {})))
    bound = {"policyName": name, "validationActions": ["Deny"], **(binding or {})}
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=bound))
    patch = {"body": {"metadata": {"finalizers": None}}, "content_type": "application/merge-patch+json"}

    def bites():
        try:
            plane.request(
                *(("DELETE", path) if operation == "DELETE" else ("PATCH", path)),
                {"dryRun": "All"},
                **({} if operation == "DELETE" else patch),
            )
        except AdmissionError as error:
            return message in str(error)
        return False

    def lift():
        plane.delete("ValidatingAdmissionPolicyBinding", name)
        eventually(lambda: not bites())

    eventually(bites)
    return lift


def without_admission_policies(cluster):
    """As on a server before 1.30."""
    cluster.behind_proxy().script(404, "GET", r"^/apis/admissionregistration\.k8s\.io$", times=math.inf)


def age_leases(sandbox):
    """As if the run that was killed had been dead for long. The next run then watches its Leases only briefly."""
    for plane in (sandbox.management, sandbox.workload):
        for key in map(key_of, plane.list("Lease", "kube-system")):
            if "kube-teardown" in key:
                plane.patch("Lease", key, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})


def paste(sandbox, remedy, after, check=True):
    """Runs the command that follows these words in a remedy, as a user would, in a shell."""
    _, found, rest = remedy.partition(after)
    assert found, remedy
    env = sandbox.env()
    env["PATH"] = os.pathsep.join((str(Path(sys.executable).parent), env["PATH"]))
    if "AWS_ENDPOINT_URL" in env:
        env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"] = sandbox.aws.keys.issue()
    env["HOME"] = str(sandbox.folder)
    done = subprocess.run(["bash", "-c", rest.splitlines()[0]], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout + done.stderr


def take_fence_down(cluster):
    plane, name = cluster.workload, "kube-teardown-fence"
    for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
        plane.delete(kind, name)

    def admits():
        with suppress(AdmissionError):
            return plane.create(new("v1", "Service", name, spec=manifests.service(name)["spec"]), dry_run=True)

    eventually(admits)

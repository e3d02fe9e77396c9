"""The way into an EKS cluster: a token is a request to STS, signed with the user's keys and never sent by us."""

import base64
import json

from kube_teardown.clouds.aws.kind import Json
from kube_teardown.errors import BlockedError
from kube_teardown.kube.errors import CutOffError, UnreachableError
from kube_teardown.systems.eks.api import Eks
from kube_teardown.targets.control_plane import WayIn


def way_in(eks: Eks, described: Json) -> WayIn:
    """A token lasts 15 minutes. When the server rejects one, the kubeconfig is read again, and has a new one."""
    authority = described.get("certificateAuthority", {}).get("data")
    server = {"server": described.get("endpoint"), "certificate-authority-data": authority}

    def kubeconfig() -> str:
        entries = {"cluster": server, "user": {"token": _token(eks)}, "context": {"cluster": "it", "user": "it"}}
        sections = {f"{key}s": [{"name": "it", key: entry}] for key, entry in entries.items()}
        return json.dumps({"current-context": "it", **sections})

    return WayIn(str(eks), kubeconfig, eks.command("update-kubeconfig", "--name", eks.name, "--dry-run"))


def _token(eks: Eks) -> str:
    query = {"Action": "GetCallerIdentity", "Version": "2011-06-15"}
    url = eks.client.signed_url("sts", query, {"x-k8s-aws-id": eks.name})
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


def explained(error: UnreachableError, eks: Eks, described: Json) -> BlockedError | UnreachableError:
    """Why a cluster that EKS calls alive does not let us in."""
    if isinstance(error, CutOffError):
        return error
    if error.status == 401:
        caller = eks.client.call("sts", "get_caller_identity")["Arn"]
        remedy = "Have its admin give that role or user an access entry, with AmazonEKSClusterAdminPolicy."
        return BlockedError(f"{eks} does not admit {caller}", remedy, "EksCluster", eks.name)
    network = described.get("resourcesVpcConfig", {})
    if not network.get("endpointPublicAccess", True):
        remedy = f"Its endpoint is private. Run this from inside {network.get('vpcId', 'its VPC')}."
    else:
        allowed = ", ".join(network.get("publicAccessCidrs") or ["0.0.0.0/0"])
        remedy = f"Check your proxy, and that your address is among those that it admits: {allowed}."
    return BlockedError(f"{eks} is {described['status']}, but {error}", remedy, "EksCluster", eks.name)

"""The way into a Shoot: an admin kubeconfig, which the garden issues on request and nobody stores."""

import base64
import json
import shlex
from functools import partial

from pydantic import Field

from kube_teardown.errors import LostError, RefusedError
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.objects import Model
from kube_teardown.systems.gardener import shoots
from kube_teardown.systems.gardener.shoots import SHOOTS, Shoot
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.control_plane import WayIn
from kube_teardown.targets.notes import SHOOT_UID

SUBRESOURCE = "adminkubeconfig"
UNSEEN = "Gardener then deletes its Services, claims, snapshots and operators' objects, whatever signs they have"
_REQUEST = {"apiVersion": "authentication.gardener.cloud/v1alpha1", "kind": "AdminKubeconfigRequest"}
_PICK_KUBECONFIG = r"""sed -n 's/.*"kubeconfig": *"\([^"]*\)".*/\1/p' | base64 -d"""


class _Status(Model):
    kubeconfig: str = Field(repr=False)


class _Answer(Model):
    status: _Status


def way_in(cluster: Cluster) -> WayIn:
    name, namespace = shoots.address(cluster)
    path = f"/apis/{SHOOTS.group}/{SHOOTS.versions[0]}/namespaces/{namespace}/shoots/{name}/{SUBRESOURCE}"
    ask = f"echo {shlex.quote(json.dumps(_REQUEST))} | {cluster.management.kubectl} create --raw {path} -f -"
    origin = f"the admin kubeconfig of the Shoot {namespace}/{name}"
    return WayIn(origin, partial(_issue, cluster, path), f"{ask} | {_PICK_KUBECONFIG}", partial(_addresses, cluster))


def refuse_if_asleep(cluster: Cluster, shoot: Shoot) -> None:
    if (shoot.spec.hibernation.enabled or shoot.status.hibernated) and not cluster.options.workload_gone:
        wake = cluster.management.command(
            shoot, "patch", "--type=merge", '-p={"spec":{"hibernation":{"enabled":false}}}'
        )
        raise RefusedError(
            f"{shoot} is hibernated, so nothing inside it can be read. To delete it unseen, give --workload-gone: "
            f"{UNSEEN}. Or wake it, and run again once it is up: {wake}"
        )


def _addresses(cluster: Cluster) -> list[str]:
    """Never refuses and pins nothing: the teardown of another cluster asks this of a protected record."""
    if cluster.stored and isinstance(cluster.stored.obj, Shoot):
        return cluster.stored.obj.addresses
    shoot, pinned = cluster.management.get(SHOOTS, *shoots.address(cluster)), cluster.record.noted(SHOOT_UID)
    return shoot.addresses if shoot and (shoot.uid in pinned or not pinned) else []


def _issue(cluster: Cluster, path: str) -> str:
    """A kubeconfig that lasts an hour. The transport asks for another when the server rejects it."""
    api, shoot = cluster.management, _with_a_server(cluster)
    try:
        answer = api.parse(_Answer, api.request("POST", path, body=_REQUEST))
    except ForbiddenError:
        raise RefusedError(
            f"this permission is missing: create {SHOOTS.resource}/{SUBRESOURCE} in {shoot.namespace}"
        ) from None
    _with_a_server(cluster)  # The request has only the name, which another Shoot may have taken meanwhile.
    return base64.b64decode(answer.status.kubeconfig).decode()


def _with_a_server(cluster: Cluster) -> Shoot:
    """The Shoot, unless the garden says that no API server is to be expected."""
    name, namespace = shoots.address(cluster)
    if not (shoot := shoots.read(cluster)):
        remedy = "Check --context and spec.controlPlane. If it has been deleted, run again with: --workload-gone"
        raise LostError(
            "it does not exist, or has been replaced by another of that name", remedy, "Shoot", name, namespace
        )
    if shoot.terminating and cluster.options.workload_gone:
        reason = "Gardener is deleting it"
    elif not shoot.addresses:
        reason = "it has no API server: status.advertisedAddresses names none"
    else:
        refuse_if_asleep(cluster, shoot)
        if not (shoot.spec.hibernation.enabled and shoot.status.hibernated):
            return shoot
        reason = "it is hibernated"
    raise LostError(reason, "If it never came up, run again with: --workload-gone", "Shoot", name, namespace)

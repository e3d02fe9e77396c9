"""The refusals that the garden alone can show: what would stop the Shoot's deletion, or must not meet it."""

from contextlib import closing
from dataclasses import dataclass, field

from pydantic import Field

from kube_teardown.errors import BadInputError, LostError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import SECRETS
from kube_teardown.kube.errors import ApiError, UnreachableError
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.systems.gardener import access, confirmation, shoots
from kube_teardown.systems.gardener.shoots import FINALIZER, SHOOTS, Shoot
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster, identity
from kube_teardown.targets.signs import refuse_if_signed

IGNORE = "shoot.gardener.cloud/ignore"
SEEDS_NAMESPACE = "garden"
"""Only a Shoot in this namespace can be a seed."""


class _SeedSpec(Model):
    shoot: Reference = Field(default_factory=Reference)


class ManagedSeed(Object):
    spec: _SeedSpec = Field(default_factory=_SeedSpec)


MANAGED_SEEDS = Kind("ManagedSeed", "seedmanagement.gardener.cloud", "managedseeds", ManagedSeed, ("v1alpha1",))


@dataclass(frozen=True)
class _Kubeconfig:
    origin: str
    url: str
    text: str = field(repr=False)


def check(cluster: Cluster, shoot: Shoot) -> list[str]:
    """Refuses, or returns lines for `not_checked`. Only reads."""
    refuse_if_signed(shoot)
    if forced := set(cluster.options.remove_finalizers) & {FINALIZER, *shoot.finalizers}:
        raise RefusedError(
            f"{min(forced)} never comes off {shoot} by force: all that it has in the cloud would be left"
        )
    _refuse_to_keep(cluster, shoot)
    if shoot.terminating:
        return []
    access.refuse_if_asleep(cluster, shoot)
    if confirmation.is_true(shoot.annotations.get(IGNORE)):
        raise RefusedError(f"{shoot} was paused by someone else (the annotation {IGNORE}); lift that to go on")
    operation = shoot.status.last_operation
    if operation.type == "Migrate" or (operation.type == "Restore" and operation.state != "Succeeded"):
        raise RefusedError(f"{shoot} is moving to another seed, and cannot be deleted; run again once that is over")
    _refuse_a_seed(cluster, shoot)
    return confirmation.guard(cluster, shoot)


def refuse_if_released(cluster: Cluster, shoot: Shoot) -> None:
    """`release` waits for no run that holds no Lease."""
    record = cluster.stored
    assert record
    if not isinstance(record.obj, Shoot):
        record.refresh()
    noted = shoot.annotations if isinstance(record.obj, Shoot) else record.annotations
    if record.gone or notes.FORMAT not in noted or shoot.uid not in notes.SHOOT_UID.read(noted):
        raise RefusedError(f"{cluster.target} has been released meanwhile, so {shoot} is not deleted")


def refuse_anothers_kubeconfig(cluster: Cluster, shoot: Shoot) -> None:
    """A Secret is not used to get in. But one that leads elsewhere shows that the record names the wrong Shoot."""
    if (stored := _stored_kubeconfig(cluster)) and stored.url not in shoot.addresses:
        raise RefusedError(
            f"{stored.origin} leads to no address of {shoot}, which is left alone; check "
            "spec.controlPlane. If that is the right Shoot, leave kubeconfigSecretRef out"
        )


def refuse_if_misnamed(cluster: Cluster) -> None:
    """For a record whose Shoot no run has seen. Its cluster may be alive under another name, as its Secret shows."""
    if not (stored := _stored_kubeconfig(cluster)):
        return
    name, namespace = shoots.address(cluster)
    doubt = f"there is no Shoot {namespace}/{name}, but {stored.origin}"
    with cluster.if_permitted("whether the kubeconfig is another Shoot's", "list", SHOOTS):
        for other in cluster.management.list(SHOOTS, namespace):
            if stored.url in other.addresses:
                raise RefusedError(f"{doubt} leads to {other}; check spec.controlPlane")
    try:
        transport = kubeconfig.from_text(lambda: stored.text, stored.origin, cluster.options.allow_exec, cluster.ctx)
        with closing(transport):
            identity(Api(transport, cluster.ctx))
    except (ApiError, BadInputError) as error:
        if isinstance(error, UnreachableError) and isinstance(cluster.lost(error), LostError):
            return
        raise RefusedError(
            f"{doubt} does not show that the cluster is gone: {error}. Check spec.controlPlane. "
            "If the cluster is gone, delete that Secret and run again"
        ) from None
    raise RefusedError(f"{doubt} leads to a cluster that answers; check spec.controlPlane")


def refuse_anothers_cloud(cluster: Cluster, view: View) -> None:
    """Gardener tags a Shoot's resources with its technical ID, which the next Shoot of that name gets too."""
    assert cluster.spec.cloud
    name, namespace = shoots.address(cluster)
    found, tagged = view.get(cluster.management, SHOOTS, name, namespace), cluster.spec.cloud.cluster_names
    if found and not shoots.ours(cluster, found):
        raise RefusedError(
            f"{found} is another than the one that this teardown began on, and the cloud cannot tell their resources "
            f"apart, so all are left alone; `teardown release {cluster.target}` lets the old record go"
        )
    if not tagged:  # In such a cloud no name selects anything.
        return
    if found:
        if not (its_name := found.status.technical_id):
            raise RefusedError(
                f"{found} has no technical ID, so Gardener has made nothing for it, and whatever is named "
                f"{min(tagged)} in the cloud is another cluster's; name no cloud for this Shoot"
            )
        if its_name not in tagged:
            raise RefusedError(
                f"the name of {found} in the cloud is {its_name}, its technical ID, and not {min(tagged)}; "
                "check the cluster name that was given for the cloud"
            )
        return
    with cluster.if_permitted("whether the cluster's name in the cloud is another Shoot's", "list", SHOOTS):
        for other in view.list(cluster.management, SHOOTS, namespace):
            if other.name != name and other.status.technical_id in tagged:
                raise RefusedError(
                    f"{other.status.technical_id} is the name of {other} in the cloud, but {cluster.target} is for "
                    f"the Shoot {name}; check both names"
                )


def _stored_kubeconfig(cluster: Cluster) -> _Kubeconfig | None:
    ref = cluster.spec.kubeconfig_secret_ref
    if not ref or not (secret := cluster.management.get(SECRETS, ref.name, ref.namespace)):
        return None
    text, origin = secret.decoded().get(ref.key, ""), f"the kubeconfig in Secret {ref}"
    return _Kubeconfig(origin, kubeconfig.server_in(text, origin).url, text)


def _refuse_to_keep(cluster: Cluster, shoot: Shoot) -> None:
    record = cluster.record
    record.remember({notes.KEPT_STEPS: notes.KEPT_STEPS.read(shoot.annotations)})
    undo = (
        f"Leave the option out. A stored choice is the annotation {notes.KEPT_STEPS.key}, "
        "or an earlier teardown's fence, which `teardown release` takes down"
    )
    if cluster.keeps("load-balancers"):
        raise RefusedError(
            f"--keep-load-balancers cannot hold: Gardener deletes every Service and Ingress of {shoot}. {undo}"
        )
    can_hold = "volumes" in shoot.checked_keeps if shoot.terminating else cluster.has_workload
    if cluster.keeps("volumes") and not can_hold:
        raise RefusedError(
            f"--keep-volumes cannot hold: Gardener deletes every claim of {shoot}, "
            f"and this run cannot see to it that their volumes are Retain. {undo}"
        )


def _refuse_a_seed(cluster: Cluster, shoot: Shoot) -> None:
    if shoot.namespace != SEEDS_NAMESPACE:
        return
    with cluster.if_permitted("whether the Shoot is a seed", "list", MANAGED_SEEDS):
        for seed in cluster.management.list(MANAGED_SEEDS, SEEDS_NAMESPACE):
            if seed.spec.shoot.name == shoot.name:
                raise RefusedError(f"{shoot} is a seed, which Gardener will not delete while {seed} exists")

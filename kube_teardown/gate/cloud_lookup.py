"""`--cloud`: finds a cluster's cloud from the cluster itself, and opens it again as if the user had named that.

It stands above both targets and clouds, which do not know each other.
"""

from contextlib import closing

from kube_teardown import clouds
from kube_teardown.clouds.sighting import Sighting, UnplacedError
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BadInputError, RefusedError, TeardownError
from kube_teardown.kube.core import NODES
from kube_teardown.kube.kubeconfig import Hints
from kube_teardown.options import AUTO, CLOUD_FLAGS, NO_CLOUD, Options
from kube_teardown.spec import CloudSpec
from kube_teardown.tables.clouds import FIRST_CLOUD
from kube_teardown.targets import lookup, notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.record import Record

VIRTUAL = "vcluster.loft.sh/"
"""How the labels and annotations begin that vCluster puts on its copies of its host's Nodes."""


def with_cloud(cluster: Cluster) -> Cluster:
    """Only reads. Closes `cluster` unless it returns it."""
    if not cluster.options.cloud:
        return cluster
    if cluster.spec.cloud and _agrees(cluster, cluster.spec.cloud):
        return cluster
    with closing(cluster):
        if cluster.spec.cloud or not _takes_cloud(cluster):
            said = "disagrees with the cloud options" if cluster.spec.cloud else "names no cloud"
            is_plain = cluster.spec.cloud or cluster.record.no_cloud in (Record.no_cloud, NO_CLOUD)
            why = "" if is_plain else f" ({cluster.record.no_cloud})"
            raise BadInputError(
                f"{cluster.record} {said}, and the record decides{why}; "
                "leave them out, or `teardown release` a record of ours and begin again"
            )
        found, unchecked = _found(cluster)
    named: dict[str, object] = {**dict(found), "cloud": None, "cloud_expected": {}}
    opened = lookup.reopen(cluster, cluster.options.model_copy(update=named))
    opened.record.remember({notes.CLOUD_NAME: found.cluster_names, notes.NOT_CHECKED: unchecked})
    return opened


def advice(cluster: Cluster) -> str:
    """For a plan that asks no cloud: says so if `--cloud auto` could. No cloud is asked here either."""
    if cluster.spec.cloud or not (_takes_cloud(cluster) and cluster.uses_workload):
        return ""
    name = clouds.running(next(cluster.workload.pages(NODES))[0])
    return f"its Nodes run on {name.upper()}: with --cloud {AUTO}, what it leaves there is deleted too" if name else ""


def _takes_cloud(cluster: Cluster) -> bool:
    return not cluster.stored or cluster.stored.takes_cloud


def _agrees(cluster: Cluster, cloud: CloudSpec) -> bool:
    ((name, settings),) = cloud.model_dump(by_alias=True, exclude_none=True).items()
    return cluster.options.cloud in (AUTO, name) and cluster.options.given_settings.items() <= settings.items()


def _found(cluster: Cluster) -> tuple[CloudSpec, list[str]]:
    options = cluster.options
    cluster.record.guard()
    seen = None
    try:
        seen = _sighting(cluster)
        return clouds.identify(seen, None if options.cloud == AUTO else options.cloud, cluster.ctx), seen.unchecked
    except UnplacedError as error:
        raise RefusedError(
            f"--cloud {options.cloud} cannot place {cluster.target}: {error}. {_another_way(options, seen)}"
        ) from None
    except TeardownError as error:
        raise blockers.as_blocked(cluster, error) from None


def _another_way(options: Options, seen: Sighting | None) -> str:
    running = clouds.running(seen.nodes) if seen else None
    name = running or (FIRST_CLOUD if options.cloud == AUTO else options.cloud)
    if name == FIRST_CLOUD:
        return f"Leave --cloud out: the {CLOUD_FLAGS} options then name the cloud, and without them none is asked."
    return f"Register the cluster with spec.cloud.{name}, or leave --cloud out, and no cloud is asked."


def _sighting(cluster: Cluster) -> Sighting:
    if not cluster.has_workload:
        raise UnplacedError(f"its Nodes are not read, {cluster.why_no_workload}")
    nodes, transport = list(cluster.workload.list(NODES)), cluster.workload.transport
    if any(key.startswith(VIRTUAL) for node in nodes for key in (*node.labels, *node.annotations)):
        raise UnplacedError("it is a virtual cluster, and its Nodes are its host's")
    hints = Hints((cluster.target.name,), transport.server.url, tuple(transport.plugin_arguments), {})
    return Sighting(nodes, transport.server, hints, cluster.options.given_settings)

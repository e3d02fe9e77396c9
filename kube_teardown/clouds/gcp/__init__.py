"""Google Cloud: `inventory` lists what is there, and `ownership` says whose it is by what `marks` has noted.

Every `plan` imports this package. It loads the rest, and Google's libraries, only for a cluster that is there.
"""

from collections.abc import Mapping

from kube_teardown.clouds.gcp.controllers import CONTROLLERS as CONTROLLERS
from kube_teardown.clouds.gcp.controllers import DISK_DRIVERS as DISK_DRIVERS
from kube_teardown.clouds.protocol import Cloud
from kube_teardown.clouds.sighting import Sighting, confirm
from kube_teardown.errors import BadInputError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import Exposed
from kube_teardown.run_context import RunContext
from kube_teardown.spec import GcpSpec

PROVIDERS = ("gce",)
"""How the provider IDs of its Nodes begin."""
NOT_SEARCHED = (
    "in Google Cloud: snapshots, buckets, Filestore, databases, IAM, Cloud DNS, networks, managed instance groups, "
    "service attachments, any other kind that `cloud` does not list, other projects, and what was made for a Service "
    "or a volume that went before the teardown, if nothing ties it to the cluster any more"
)


def connect(settings: GcpSpec, secret: Mapping[str, str] | None, ctx: RunContext) -> Cloud:
    """Makes no call. With `secret` None, it uses Application Default Credentials."""
    _require_libraries()
    from kube_teardown.clouds.gcp.client import Client
    from kube_teardown.clouds.gcp.cloud import Gcp
    from kube_teardown.clouds.gcp.credentials import Login

    return Gcp(settings, Client(Login(secret, ctx), ctx))


def identify(seen: Sighting, ctx: RunContext) -> GcpSpec | None:
    """Returns None, and makes no call, if no Node runs on Google Cloud. Only reads."""
    from kube_teardown.clouds.gcp import paths

    instances = paths.of_instances(node.spec.provider_id for node in seen.nodes)
    if not instances:
        return None
    settings = GcpSpec(project=seen.only("project", "project", set(map(paths.project, instances))))
    confirm(connect(settings, None, ctx), seen)
    return settings


def marks_of_balancer(exposed: Exposed) -> list[str]:
    from kube_teardown.clouds.gcp import marks

    return list(marks.of_balancer(exposed))


def marks_of_cluster(workload: Api, unchecked: list[str]) -> list[str]:
    from kube_teardown.clouds.gcp import marks

    return list(marks.of_cluster(workload, unchecked))


def _require_libraries() -> None:
    try:
        import google.api_core
        import google.auth.transport.requests  # noqa: F401
    except ImportError:
        raise BadInputError(
            "This cluster is on Google Cloud, and Google's libraries are not installed. "
            "Run: pip install 'kube-teardown[gcp]'"
        ) from None

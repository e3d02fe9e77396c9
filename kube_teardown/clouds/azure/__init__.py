"""Azure. No tag there names a cluster reliably, so `marks` notes what proves a resource to be the cluster's.

Every run imports this package, so each function imports what it needs.
"""

from collections.abc import Mapping

from kube_teardown.clouds.protocol import Cloud
from kube_teardown.clouds.sighting import Sighting, confirm, provider
from kube_teardown.controllers import DiskDriver
from kube_teardown.errors import BadInputError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import Exposed
from kube_teardown.run_context import RunContext
from kube_teardown.spec import AzureSpec

PROVIDERS = ("azure",)
"""How the provider IDs of its Nodes begin."""
DISK_DRIVERS = (DiskDriver(r".*\.azure\.com"),)
NOT_SEARCHED = (
    "in Azure: file shares and storage accounts, Application Gateways, DNS records, identities, networks and their "
    "interfaces, any other kind that `cloud` does not list, and all other resource groups and subscriptions"
)


def connect(settings: AzureSpec, secret: Mapping[str, str] | None, ctx: RunContext | None = None) -> Cloud:
    """Makes no call. With `secret` None, the credentials come from azure-identity's usual chain."""
    _require_libraries()
    from kube_teardown.clouds.azure import credentials
    from kube_teardown.clouds.azure.client import Client
    from kube_teardown.clouds.azure.cloud import Azure

    client = Client(credentials.credential(secret), ctx or RunContext())
    return Azure(settings, credentials.subscription(settings, secret), client)


def identify(seen: Sighting, ctx: RunContext) -> AzureSpec | None:
    """Returns None, and makes no call, if no Node runs on Azure. Only reads."""
    if not any(provider(node) in PROVIDERS for node in seen.nodes):
        return None
    from kube_teardown.clouds.azure import whereabouts

    settings = whereabouts.settings_in(seen)
    confirm(connect(settings, None, ctx), seen)
    return settings


def group_of(id: str) -> str:
    """For a provider ID, or the handle of a disk or a file share. A share's begins with its group, if with any."""
    from kube_teardown.clouds.azure import ids

    if id.count("#") >= 2:
        return id.partition("#")[0].lower()
    return ids.group(ids.machine(id) or min(ids.disks([id]), default=""))


def marks_of_balancer(exposed: Exposed) -> list[str]:
    from kube_teardown.clouds.azure import marks

    return marks.of_balancer(exposed)


def marks_of_cluster(workload: Api, unchecked: list[str]) -> set[str]:
    from kube_teardown.clouds.azure import marks

    return marks.of_cluster(workload, unchecked)


def _require_libraries() -> None:
    try:
        import azure.identity
        import azure.mgmt.core  # noqa: F401
    except ImportError:
        raise BadInputError(
            "This cluster is on Azure, and Azure's libraries are not installed. Run: pip install 'kube-teardown[azure]'"
        ) from None

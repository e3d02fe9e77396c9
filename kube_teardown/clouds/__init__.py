"""What all clouds share, and one package for each cloud.

A cloud lists its resources, proves whose they are, and deletes them. `policy` decides what is kept, and `order` when
the rest may go. A cloud's package offers `connect` and `NOT_SEARCHED`, perhaps `dns_of` and `scanner`, and has a
line in `tables/clouds.py`.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType

from kube_teardown.clouds.dns.records import Dns
from kube_teardown.clouds.protocol import Cloud
from kube_teardown.clouds.scan import Scanner
from kube_teardown.errors import BadInputError
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec
from kube_teardown.tables.clouds import CLOUDS


def connect(spec: CloudSpec, secret: Mapping[str, str] | None, ctx: RunContext) -> Cloud:
    """Makes no call. `secret` is the credentials Secret's data, or None where the record names no Secret."""
    package, settings = _chosen(spec)
    cloud: Cloud = package.connect(settings, secret, ctx)
    return cloud


def dns_of(spec: CloudSpec, cloud: Cloud) -> Dns | None:
    """The DNS service of what `connect` returned, with its credentials. Makes no call."""
    offered = getattr(_chosen(spec)[0], "dns_of", None)
    return offered(cloud) if offered else None


def scanner(cloud: str, regions: Sequence[str], ctx: RunContext) -> Scanner:
    """Checks the regions' spelling, and makes no call. No regions means all of them."""
    if not (offered := getattr(import_module(CLOUDS[cloud]), "scanner", None)):
        raise BadInputError(f"{cloud} cannot be scanned")
    found: Scanner = offered(list(dict.fromkeys(regions)), ctx)
    return found


def not_searched(spec: CloudSpec) -> str:
    """Says what may hold something of the cluster's and is never looked at, for the report's `not_checked`."""
    return str(_chosen(spec)[0].NOT_SEARCHED)


def _chosen(spec: CloudSpec) -> tuple[ModuleType, object]:
    """Returns the package of the cloud that the spec names, and its settings."""
    name, settings = next((name, settings) for name, settings in spec if settings)
    return import_module(CLOUDS[name]), settings

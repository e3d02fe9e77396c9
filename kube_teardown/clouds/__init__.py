"""What all clouds share, and one package for each cloud.

A cloud lists its resources, proves whose they are, and deletes them. `policy` decides what is kept, and `order` when
the rest may go. A cloud's package offers `connect`, `identify`, `PROVIDERS` and `NOT_SEARCHED`, perhaps `dns_of`,
`scanner`, `group_of` and the functions that `marks` describes, and has a line in `tables/clouds.py`.
"""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from types import ModuleType

from pydantic import ValidationError

from kube_teardown.clouds.dns.records import Dns
from kube_teardown.clouds.marks import LOOKED
from kube_teardown.clouds.protocol import Cloud
from kube_teardown.clouds.scan import Scanner
from kube_teardown.clouds.sighting import Sighting, UnplacedError, provider
from kube_teardown.errors import BadInputError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import Exposed, Node
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec
from kube_teardown.tables.clouds import CLOUDS
from kube_teardown.validation import explain


def connect(spec: CloudSpec, secret: Mapping[str, str] | None, ctx: RunContext) -> Cloud:
    """Makes no call. `secret` is the credentials Secret's data, or None where the record names no Secret."""
    package, settings = _chosen(spec)
    cloud: Cloud = package.connect(settings, secret, ctx)
    return cloud


def running(nodes: Iterable[Node]) -> str | None:
    """The name of the cloud that runs all these Nodes, if it is one of ours. Makes no call."""
    found = _clouds_of(nodes)
    return min(found) if len(found) == 1 and found <= CLOUDS.keys() else None


def identify(seen: Sighting, wanted: str | None, ctx: RunContext) -> CloudSpec:
    """Works out the settings, in the cloud `wanted` or in any. Only reads. Raises UnplacedError rather than guess."""
    found, allowed = _clouds_of(seen.nodes), [wanted] if wanted else list(CLOUDS)
    if len(found) > 1:
        raise UnplacedError(f"its Nodes have several providers: {', '.join(sorted(found))}")
    if not found <= set(allowed):
        why = f"not {wanted}" if wanted else f"and only {', '.join(allowed)} are supported"
        raise UnplacedError(f"its Nodes' provider is {min(found)}, {why}")
    for name in found or allowed:
        try:
            if settings := import_module(CLOUDS[name]).identify(seen, ctx):
                return CloudSpec(**{name: settings})
        except ValidationError as error:  # A tag is free text.
            raise UnplacedError(f"what was found cannot be used: {explain(error, CloudSpec)}") from None
    lack = "no Node shows its region" if found else "it has no Node with a provider ID"
    raise UnplacedError(f"{lack}, and its kubeconfig shows no region")


def _clouds_of(nodes: Iterable[Node]) -> set[str]:
    """A provider that is none of our clouds' stands under its own name."""
    ours = {each: name for name, package in CLOUDS.items() for each in import_module(package).PROVIDERS}
    return {ours.get(each, each) for each in map(provider, nodes) if each}


def dns_of(spec: CloudSpec, cloud: Cloud) -> Dns | None:
    """The DNS service of what `connect` returned, with its credentials. Makes no call."""
    offered = getattr(_chosen(spec)[0], "dns_of", None)
    return offered(cloud) if offered else None


def marks_of_balancers(spec: CloudSpec | None, exposed: Iterable[Exposed]) -> list[str]:
    """Makes no call. Empty only in a cloud that needs no marks: `LOOKED` is always among them."""
    offered = spec and getattr(_chosen(spec)[0], "marks_of_balancer", None)
    return [LOOKED, *(mark for each in exposed for mark in offered(each))] if offered else []


def marks_of_cluster(spec: CloudSpec, workload: Api, unchecked: list[str]) -> list[str] | None:
    """Reads the workload, and adds to `unchecked` what it may not read. None in a cloud that needs no marks."""
    offered = getattr(_chosen(spec)[0], "marks_of_cluster", None)
    return list(offered(workload, unchecked)) if offered else None


def has_groups(spec: CloudSpec) -> bool:
    """Whether a cluster's own system may delete a whole group of resources there, with what is kept in it."""
    return hasattr(_chosen(spec)[0], "group_of")


def group_of(id: str) -> str:
    """The group of a disk's handle or a Node's provider ID, in lower case, or empty. Needs no cloud's libraries."""
    packages = map(import_module, CLOUDS.values())
    return max((each.group_of(id) for each in packages if hasattr(each, "group_of")), default="")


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

"""Azure's resource ids. Controllers spell one id in different cases, so all are compared in lower case."""

import re
from collections.abc import Iterable

GROUP_NAME = r"[-\w.()]{0,89}[-\w()]"
_IN_GROUP = rf"/subscriptions/[-0-9a-f]{{36}}/resourcegroups/{GROUP_NAME}/providers/microsoft\.compute"
_MACHINE = re.compile(rf"{_IN_GROUP}(/virtualmachinescalesets/[-\w.]+)?/virtualmachines/[-\w.]+")
_DISK = re.compile(rf"{_IN_GROUP}/disks/[-\w.]+")


def machine(provider_id: str) -> str:
    """Empty for a provider ID that names no machine in Azure."""
    id = "/" + provider_id.lower().removeprefix("azure:").lstrip("/")
    return id if _MACHINE.fullmatch(id) else ""


def machines(provider_ids: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, map(machine, provider_ids)))


def disks(handles: Iterable[str]) -> frozenset[str]:
    return frozenset(id for handle in handles if _DISK.fullmatch(id := handle.lower()))


def subscription(id: str) -> str:
    return _segment(id, 2)


def group(id: str) -> str:
    return _segment(id, 4)


def top(id: str) -> str:
    """The resource that this is, or is a part of: a subnet's network, or a frontend's load balancer."""
    return "/".join(id.split("/")[:9])


def parent(id: str) -> str:
    return id.rsplit("/", 2)[0]


def scale_set(id: str) -> str:
    """The scale set of an instance, or of an instance's interface. Empty for anything else."""
    return top(id) if _segment(id, 7) == "virtualmachinescalesets" else ""


def is_within(id: str, scope: str) -> bool:
    return f"{id}/".startswith(f"{scope}/")


def shortened(text: str, subscription: str) -> str:
    """Writes each of this subscription's ids in the text as GROUP/TYPE/NAME."""
    return re.sub(rf"/subscriptions/{subscription}/resourcegroups/([^/]+)/providers/[^/]+", r"\1", text)


def _segment(id: str, position: int) -> str:
    return "".join(id.split("/")[position : position + 1])

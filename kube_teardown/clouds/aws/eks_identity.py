"""Whether an EKS cluster is the one behind an API server. A name can be mistyped or reused, so it proves nothing."""

import base64
import re
from urllib.parse import urlsplit

from kube_teardown.clouds.aws.kind import Json
from kube_teardown.kube.transport import Server
from kube_teardown.tables import systems

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)


def may_be_a_name(name: str) -> bool:
    """EKS answers any other with an error that is not NotFound. kOps' names, which have dots, are such."""
    return bool(re.fullmatch(systems.named("eks").name_pattern, name))


def is_same_server(described: Json, server: Server) -> bool:
    """`described` is DescribeCluster's `cluster`. One certificate in both bundles is enough, since EKS rotates them."""
    try:
        authority = base64.b64decode(described.get("certificateAuthority", {}).get("data") or "")
        theirs, ours = _address(described.get("endpoint") or ""), _address(server.url)
    except ValueError:
        return False
    return bool(ours[0]) and theirs == ours and not _certificates(authority).isdisjoint(_certificates(server.authority))


def _address(url: str) -> tuple[str | None, int]:
    parts = urlsplit(url)
    return parts.hostname, parts.port or 443


def _certificates(bundle: bytes) -> set[bytes]:
    return {b"".join(body.split()) for body in _CERTIFICATE.findall(bundle)}

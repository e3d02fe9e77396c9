"""How Kubernetes' and GKE's controllers name what they make."""

import hashlib
import re
import string

OF_A_SERVICE = re.compile(r"(?:k8s-(?:fw-)?)?(a[0-9a-f]{31})(?:-deny|-hc|-http-hc|-ipv6)?")
"""The group is the name of the Service's load balancer, from its UID."""
HASHED = re.compile(r"k8s[23]-(?:(?:tcp|udp|l3|fr|fs|tp|ts|um|rm|cr)-)?([0-9a-z]{8})-.+")
"""The group is the `hashed` UID of `kube-system`."""
SHARED = re.compile(
    r"k8s-(\w+)-(?:node|node-hc|node-http-hc|internal-\w+-nmv1-[0-9a-f]{16})|k8s-(?:ig|fw-l7|be-\d+)--(\w+)"
)
"""One of the groups is the cluster's whole ID."""
OF_AN_OLD_INGRESS = re.compile(r"k8s-(?:fw|fws|tp|tps|um|rm)-(.+)--(\w+)")
"""The groups are the Ingress as `namespace-name`, and the cluster's ID, which a long name cuts short."""
OLD_CERTIFICATE = re.compile(r"k8s-ssl-([0-9a-f]{16})-[0-9a-f]+--(\w+)")
"""The groups are the Ingress's `certificate_key`, and the cluster's ID."""
OF_GATEWAYS = re.compile(r"^gkegw\d*-(?!l7-)\w+-")
"""How the names begin of what is made for one cluster's Gateways. It is too short to prove anything.

A firewall `gkegw1-l7-NETWORK-…` lacks the cluster's part, and so has the same name in every cluster of its network.
"""
OF_A_CLAIM = re.compile(r"(?:.*-)?pvc-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
"""A disk. The group is its claim's UID."""
BY_A_CONTROLLER = re.compile(r"(?:k8s[123]?|gkegw\d*|gkemcg\d+)-.+|a[0-9a-f]{31}(?:-hc|-ipv6)?")
ZONE_OR_REGION = re.compile(r"[a-z]+-[a-z]+\d+(?:-[a-z0-9]+)?")
UID_LENGTH = 36
_BASE_36 = string.digits + string.ascii_lowercase


def hashed(text: str) -> str:
    return "".join(_BASE_36[byte % 36] for byte in hashlib.sha256(text.encode()).digest()[:8])


def suffixes(cluster_uid: str, title: str) -> tuple[str, str]:
    """The hash in the names of what is made for `namespace/name`: if it is an Ingress, and if it is a Service."""
    parts = title.replace("/", ";")
    return hashed(f"{cluster_uid};{parts}"), hashed(f"{hashed(cluster_uid)};{parts}")


def certificate_key(title: str, cluster_id: str) -> str:
    return hashlib.sha256(f"{title.replace('/', '-')}--{cluster_id}".encode()).hexdigest()[:16]


def firewalls_of(health_check: str, is_legacy: bool) -> tuple[str, ...]:
    """The firewalls that let a health check's probes in."""
    if is_legacy:
        return f"{health_check}-http-hc", f"k8s-{health_check}-http-hc"
    return f"{health_check}-hc", f"{health_check}-fw", f"{health_check}-fw-ipv6"

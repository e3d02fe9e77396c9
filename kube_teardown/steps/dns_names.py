"""The DNS names of load balancers, which must be noted before their objects go."""

from kube_teardown.findings import Finding
from kube_teardown.kube.core import Exposed
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes

ANNOTATIONS = (
    "external-dns.alpha.kubernetes.io/hostname",
    "external-dns.alpha.kubernetes.io/internal-hostname",
)


def to_note(cluster: Cluster, found: list[Finding]) -> Notes:
    """`found` is one look of `load-balancers`."""
    going = (f.obj for f in found if isinstance(f.obj, Exposed) and f.listed and f.action != "keep")
    return {notes.NOT_CHECKED: [f"DNS records for {host}" for exposed in going for host in _host_names(exposed)]}


def _host_names(exposed: Exposed) -> list[str]:
    annotated = ",".join(exposed.annotations.get(key, "") for key in ANNOTATIONS)
    return [*exposed.hosts, *filter(None, map(str.strip, annotated.split(",")))]

"""Marks: how a cloud with no tag for a cluster tells this cluster's resources from a neighbour's.

Its controllers name what they make after UIDs, which are lost with the objects. So its package offers two functions,
whose strings the record notes before the first delete, and `Evidence.marks` gives back:

- `marks_of_balancer(exposed)`, for each Service, Ingress and Gateway that is deleted or kept. It is noted in the same
  write as the names of those that are kept.
- `marks_of_cluster(workload, unchecked)`, in `preflight`.

A mark is one short line of words. Where a note is full, the marks that sort last are left out.
"""

from collections.abc import Iterable, Iterator

from kube_teardown.kube.core import Exposed

LOOKED = "-"
"""Among the balancers' marks, it tells a cluster that has no load balancer from one that no run has looked at."""


def mark(label: str, *words: str) -> str:
    """No word may hold a space."""
    return " ".join((label, *words))


def labelled(marks: Iterable[str], label: str) -> Iterator[list[str]]:
    """The words of each mark that has this label."""
    return (words[1:] for each in marks if (words := each.split(" "))[0] == label)


def balancer_name(service: Exposed) -> str:
    """The name that Kubernetes gives a Service's load balancer, in every cloud."""
    return f"a{service.uid.replace('-', '')}"[:32]

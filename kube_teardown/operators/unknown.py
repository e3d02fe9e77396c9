"""Objects of operators that have no file here. A finalizer, or the kind, may show that they own something outside."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from kube_teardown.kube.objects import Kind, Object
from kube_teardown.operators.operator import External, Operator, Surroundings

_NOT_LISTED = re.compile(
    "|".join(
        (
            # Other steps see to these.
            r"(cluster|gateway\.networking|snapshot\.storage)\.k8s\.io|karpenter\..*|(.*\.)?cluster\.x-k8s\.io",
            r"(cloudcredential|imageregistry\.operator|machine)\.openshift\.io",
            # These have many objects, and none owns anything outside.
            r"(.*\.)?(cilium\.io|projectcalico\.org|kubescape\.io|metrics\.k8s\.io)",
            r"wgpolicyk8s\.io|openreports\.io|reports\.kyverno\.io|aquasecurity\.github\.io",
            r"(apps|authorization|build|image|oauth|project|route|security|template|user)\.openshift\.io",
        )
    )
)
"""API groups."""
_INSIDE_ONLY = re.compile(
    "|".join(
        (
            r"foregroundDeletion|orphan|kubernetes|(.*\.)?(kubernetes|k8s)\.io/.*",
            r".*(argoproj|fluxcd|kyverno|istio|knative|tekton|tigera|longhorn|openebs|rook|cattle|strimzi)\.(io|dev).*",
            r".*(keda\.sh|gatekeeper\.sh|coreos\.com|kubevirt\.io|cert-manager\.io|operatorframework\.io).*",
            r".*(external-secrets\.io/externalsecret.*|secretstore.*|kueue\.x-k8s\.io.*|kro\.run.*|helm.*)",
            r".*(grafana|opentelemetry|victoriametrics|elastic\.co|datadoghq\.com/finalizer-agent|agent\.datadoghq).*",
            r"(in-use|.*\.pkg|(usage|defined|offered)\.apiextensions|.*\.ops)\.crossplane\.io",
            r".*(machineconfiguration|operator)\.openshift\.io/(dns-controller|.*config.*)|machineconfiguration\..*",
            r"configconnector\.cnrm\.cloud\.google\.com/.*|networking\.k8s\.aws/.*|.*vpcresources\.k8s\.aws.*",
            r"finalizers\.acn\.azure\.com/.*|eks\.amazonaws\.com/termination",
        )
    )
)
"""Finalizers of common add-ons that tidy up only inside the cluster, or after what another step sees to."""
_TELLING = re.compile(
    r"dnsendpoints\.externaldns\.k8s\.io|(object)?buckets\.(objectstorage\.k8s|objectbucket)\.io"
    r"|terraforms\..*|stacks\.pulumi\.com|workspaces\.app\.terraform\.io|managedcertificates\.networking\.gke\.io"
)
"""Kinds that stand for something outside, with a finalizer or without."""


@lru_cache(1024)
def _is_telling(finalizer: str) -> bool:
    return not _INSIDE_ONLY.fullmatch(finalizer)


class Unknown(Operator):
    name = "an operator that we do not know"
    model = Object
    deletes = False

    def claims(self, kind: Kind[Any], categories: Collection[str]) -> bool:
        return not _NOT_LISTED.fullmatch(kind.group)

    def matters(self, obj: Object) -> bool:
        return any(map(_is_telling, obj.finalizers)) or _TELLING.fullmatch(obj.type.resource) is not None

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        if not self.matters(obj):
            return None
        finalizer = next(filter(_is_telling, obj.finalizers), None)
        sign = f"its finalizer {finalizer}" if finalizer else "its kind"
        return External(obj, self, spared=f"{sign} suggests that it owns something outside the cluster")


OPERATOR = Unknown()

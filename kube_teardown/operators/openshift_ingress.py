"""OpenShift's ingress operator. An IngressController deletes its DNSRecord, and then its router."""

import re

from kube_teardown.controllers import Controller
from kube_teardown.kube.core import SERVICES
from kube_teardown.kube.objects import Object
from kube_teardown.operators.operator import External, Key, Operator, Surroundings, text

ROUTER = "ingresscontroller.operator.openshift.io/finalizer-ingresscontroller"
RECORD = "operator.openshift.io/ingress-dns"


class IngressOperator(Operator):
    name = "OpenShift's ingress operator"
    resources = r"ingresscontrollers\.operator\.openshift\.io|dnsrecords\.ingress\.operator\.openshift\.io"

    def matters(self, obj: Object) -> bool:
        """A Gateway's record belongs to its Service, and goes with that."""
        return not any((ref.group, ref.kind) == ("", SERVICES.name) for ref in obj.metadata.owner_references)

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        if ROUTER in obj.finalizers:
            router = Key("", SERVICES.name, "openshift-ingress", f"router-{obj.name}")
            domain = text(obj, "status.domain", "spec.domain")
            return External(obj, self, domain, is_wrapper=True, is_balancing=True, needed_by=(router,))
        if RECORD not in obj.finalizers:
            return None
        retained = (
            "its dnsManagementPolicy is Unmanaged" if text(obj, "spec.dnsManagementPolicy") == "Unmanaged" else ""
        )
        return External(obj, self, text(obj, "spec.dnsName"), retained=retained, is_balancing=True)


OPERATOR = IngressOperator()
CONTROLLERS = (
    Controller(
        f"{re.escape(ROUTER)}|{re.escape(RECORD)}",
        IngressOperator.name,
        "its DNS record",
        r"ingress-operator",
    ),
)

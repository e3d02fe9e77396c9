"""Azure Service Operator."""

import re

from kube_teardown.controllers import Controller
from kube_teardown.kube.objects import Object
from kube_teardown.operators import specs
from kube_teardown.operators.operator import CONTAINER, NO_FINALIZER, NODE_POOL, External, Operator, Surroundings, text

PREFIX = "serviceoperator.azure.com/"
FINALIZER = PREFIX + "finalizer"
POLICY = PREFIX + "reconcile-policy"
IF_EXISTS = POLICY + "-if-exists"
_LEAVING = ("skip", "detach-on-delete")
_SPARED = {"ResourceGroup": CONTAINER, "Alias": CONTAINER, "ManagedClustersAgentPool": NODE_POOL}


class ServiceOperator(Operator):
    name = "Azure Service Operator"
    # AKS and Arc have groups of their own under azure.com.
    resources = r"[^.]+\.(?!(acn|aks|arc|clusterconfig|karpenter|kubernetes)\.)[^.]+(\.frontdoor)?\.azure\.com"
    leaving = f"{POLICY}=detach-on-delete"

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        id = obj.annotations.get(PREFIX + "resource-id", "")
        if FINALIZER not in obj.finalizers and (obj.terminating or not id):
            return None
        external = External(obj, self, id or text(obj, "status.id"))
        external.is_cluster = obj.type.name in ("ManagedCluster", "OpenShiftCluster")
        policy = obj.annotations.get(POLICY) or around.of_namespace(obj, POLICY)
        if FINALIZER not in obj.finalizers:
            external.retained = NO_FINALIZER
        elif policy in _LEAVING:
            external.retained = f"{POLICY} is {policy} on {'it' if POLICY in obj.annotations else 'its namespace'}"
        elif obj.annotations.get(IF_EXISTS) in _LEAVING:
            external.spared = f"it may have been adopted, since it has {IF_EXISTS}"
        else:
            external.spared, external.obstacle = _SPARED.get(obj.type.name, ""), specs.protection(obj)
            if not policy:
                external.doubt = f"whether {self.name}'s DEFAULT_RECONCILE_POLICY made it leave what it owned"
        return external


OPERATOR = ServiceOperator()
CONTROLLERS = (
    Controller(re.escape(FINALIZER), ServiceOperator.name, "its resource in Azure", r"azure-?service-?operator"),
)

# For the management cluster: what ManagedClusters need. systems/ has what each other system adds.
apiVersion: v1
kind: Namespace
metadata: {name: kube-teardown}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-teardown, namespace: kube-teardown}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown}
rules:
  - {apiGroups: [kube-teardown.dev], resources: [managedclusters], verbs: [get, list, watch, patch, delete]}
  # To see who else uses a Secret, and which clusters have opted in.
  - {apiGroups: [kubermatic.k8c.io, kubermatic.k8s.io], resources: [clusters], verbs: [list, watch]}
  # Nothing starts while this is being deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [managedclusters.kube-teardown.dev]
    verbs: [get]
  # Its UID tells this cluster from a workload.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  # To say why something does not go.
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]
---
# Repeat this pair for each namespace with kubeconfigs or cloud credentials. Only deleteCredentials needs delete.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown, namespace: clusters}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown, namespace: clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

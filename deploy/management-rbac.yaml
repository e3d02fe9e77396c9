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
  # To see whether the Cluster API Cluster behind a kubeconfig is protected.
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list]}
  # The same for a Gardener Shoot, and to see which Shoots have opted in.
  - {apiGroups: [core.gardener.cloud], resources: [shoots], verbs: [list]}
  # Only a kind that the API server itself serves gets a dry run.
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get]}
  # Nothing starts while this is being deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [managedclusters.kube-teardown.dev]
    verbs: [get]
  # The UID of kube-system tells this cluster from a workload. The machines' namespace may be protected.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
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
# Repeat this pair for each namespace with kubeconfigs or cloud credentials. Only deleteCredentials needs delete,
# and only a kept Secret whose owner is deleted needs patch.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown, namespace: clusters}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown, namespace: clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

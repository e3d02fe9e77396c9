# For a workload cluster with Gardener's machines.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-gardener, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-gardener, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-gardener}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-gardener-nodes}
rules:
  # Only for the local provider.
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-gardener-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-gardener-nodes}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]

# For a workload cluster that denies writes to kube-system. Apply it after workload-rbac.yaml. It covers context/ too.
apiVersion: v1
kind: Namespace
metadata: {name: kube-teardown-state}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-teardown, namespace: kube-teardown-state}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-locked-workload}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-workload}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown-state}]
---
# It grants nothing without operators-rbac.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-locked-operators}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-operators}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown-state}]
---
# It grants nothing without systems/cluster-api-workload.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-locked-cluster-api-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-cluster-api-nodes}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown-state}]
---
# To see the Lease and the record of a run that may write kube-system. No Role can be made there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-locked}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kube-teardown], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-locked}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-locked}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown-state}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-workload, namespace: kube-teardown-state}
rules:
  # The dry run that confirms the fence.
  - {apiGroups: [""], resources: [services], verbs: [create]}
  # The lock.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch, delete]}
  # The record of a context/ run.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-teardown]
    verbs: [get, list, watch, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-workload, namespace: kube-teardown-state}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-workload}
subjects:
  - {kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown-state}
  # The account of workload-rbac.yaml, where it was made before the cluster was locked.
  - {kind: ServiceAccount, name: kube-teardown, namespace: kube-system}

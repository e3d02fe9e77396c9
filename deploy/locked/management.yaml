# For a management cluster that denies writes to kube-system. Apply it after management-rbac.yaml.
apiVersion: v1
kind: Namespace
metadata: {name: kube-teardown-state}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-leases, namespace: kube-teardown-state}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-leases, namespace: kube-teardown-state}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-leases}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]
---
# To see a run that may write kube-system. No Role can be made there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-leases}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-leases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-leases}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

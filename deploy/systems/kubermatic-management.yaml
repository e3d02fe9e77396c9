# For kubermatic/ targets. Each cluster's kubeconfig is in a namespace of its own, hence the rule by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-kubermatic}
rules:
  - {apiGroups: [kubermatic.k8c.io, kubermatic.k8s.io], resources: [clusters], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [admin-kubeconfig], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-kubermatic}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-kubermatic}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-kubermatic, namespace: kubermatic}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-kubermatic, namespace: kubermatic}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-kubermatic}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

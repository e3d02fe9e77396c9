# For Gardener's Shoots, in the garden cluster. A member of the project has all of this already.
# Repeat all four for each project: here the project `ci`, with the namespace `garden-ci`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-garden, namespace: garden-ci}
rules:
  - {apiGroups: [core.gardener.cloud], resources: [shoots], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [core.gardener.cloud], resources: [shoots/adminkubeconfig], verbs: [create]}
  # The namespace's label names the project.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # Only in the namespace `garden`, whose Shoots may be seeds.
  - {apiGroups: [seedmanagement.gardener.cloud], resources: [managedseeds], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-garden, namespace: garden-ci}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-garden}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-garden-ci}
rules:
  # To see whether a deletion needs dual approval.
  - {apiGroups: [core.gardener.cloud], resources: [projects], resourceNames: [ci], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-garden-ci}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-garden-ci}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

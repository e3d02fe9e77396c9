# For TKEStack's machines.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-tke}
rules:
  - {apiGroups: [platform.tkestack.io], resources: [machines], verbs: [get, list, watch, delete]}
  - {apiGroups: [platform.tkestack.io], resources: [machines/status, machines/finalize], verbs: [update]}
  # For spec.machines.uid, and to see whether the Cluster is protected.
  - {apiGroups: [platform.tkestack.io], resources: [clusters], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-tke}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-tke}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

# For a workload cluster with Cluster API's machines, to delete the Nodes that it leaves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-cluster-api-nodes}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-cluster-api-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-cluster-api-nodes}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]

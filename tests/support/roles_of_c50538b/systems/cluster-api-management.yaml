# For Cluster API. The Clusters' namespaces also need the Secrets Role of management-rbac.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-cluster-api}
rules:
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters, machines], verbs: [get, list, watch, patch, delete]}
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets]
    verbs: [get, list, watch, delete]
  # A cluster-api/ target registers its own record.
  - {apiGroups: [kube-teardown.dev], resources: [managedclusters], verbs: [create]}
  # To say whether a controller is running.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-cluster-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-cluster-api}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

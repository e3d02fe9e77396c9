# For Gardener's machines. Repeat the pair for each shoot's namespace.
# For the local provider, repeat it also for the namespace in a MachineClass's providerSpec.namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-gardener, namespace: shoot--project--name}
rules:
  - apiGroups: [machine.sapcloud.io]
    resources: [machinedeployments, machinesets, machineclasses]
    verbs: [get, list, watch, delete]
  - {apiGroups: [machine.sapcloud.io], resources: [machines], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [extensions.gardener.cloud], resources: [workers], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, delete]}
  # Only for the local provider, whose machines are pods.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-gardener, namespace: shoot--project--name}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-gardener}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-teardown}]

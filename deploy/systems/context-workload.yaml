# For context/ targets, whose record is in the workload cluster itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-context, namespace: kube-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-teardown]
    verbs: [get, list, watch, patch, delete]
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-context, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-context}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]

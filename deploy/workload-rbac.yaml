# For each workload cluster. The kubeconfig in the record's Secret then needs only this account's token.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-teardown, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-workload}
rules:
  # fence
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [kube-teardown-fence]
    verbs: [get, list, watch, create, patch, delete]
  # load-balancers
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, delete]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [get, list, watch, delete]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes, tlsroutes, tcproutes, udproutes]
    verbs: [get, delete]
  # volumes
  - {apiGroups: [""], resources: [persistentvolumeclaims, pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [list, watch]}
  # To read keep and protect, and to take an owner reference off what is kept.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets, deployments, replicasets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes]
    verbs: [list, watch]
  - {apiGroups: [""], resources: [persistentvolumeclaims, services], verbs: [patch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [patch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, patch]}
  # image-registry and credentials-requests
  - {apiGroups: [imageregistry.operator.openshift.io], resources: [configs], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [cloudcredential.openshift.io], resources: [credentialsrequests], verbs: [get, list, watch, delete]}
  - {apiGroups: [operator.openshift.io], resources: [cloudcredentials], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [authentications], verbs: [list, watch]}
  # external-resources. operators-rbac.yaml has the operators with many groups.
  - {apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [aga.k8s.aws], resources: [globalaccelerators], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [operator.openshift.io], resources: [ingresscontrollers], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [ingress.operator.openshift.io], resources: [dnsrecords], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [eks.amazonaws.com], resources: [targetgroupbindings], verbs: [list, watch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [list, watch]}
  # nodes, and the drain of delete-machine
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [get, list, watch, delete]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [get, list, watch, delete]}
  - {apiGroups: [karpenter.azure.com], resources: [aksnodeclasses], verbs: [get, list, watch, delete]}
  # The guards, and saying why something does not go.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, watch]
  # Only a kind that the API server itself serves gets a dry run.
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-workload}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-workload}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-teardown-workload, namespace: kube-system}
rules:
  # The dry run that confirms the fence.
  - {apiGroups: [""], resources: [services], verbs: [create]}
  # The lock and the record of a context/ run, which all records of this cluster share.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kube-teardown], verbs: [get]}
  # Kubermatic's machine controller.
  - apiGroups: [cluster.k8s.io]
    resources: [machinedeployments, machinesets, machines]
    verbs: [get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-teardown-workload, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-teardown-workload}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]

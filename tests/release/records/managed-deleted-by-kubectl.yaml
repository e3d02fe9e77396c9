# teardown register, then a plain delete of the record, as by kubectl
target: managed/a1b2
cluster: {name: a1b2, record: managed, aws: false}
record:
  apiVersion: kube-teardown.dev/v1alpha1
  kind: ManagedCluster
  metadata:
    deletionTimestamp: '2026-12-26T10:47:14Z'
    finalizers:
    - kube-teardown.dev/load-balancers
    - kube-teardown.dev/volumes
    - kube-teardown.dev/image-registry
    - kube-teardown.dev/credentials-requests
    - kube-teardown.dev/nodes
    - kube-teardown.dev/cloud
    - kube-teardown.dev/control-plane
    - kube-teardown.dev/credentials
    name: a1b2
  spec:
    credentialsSecretRef:
      name: a1b2-aws
      namespace: clusters
    deleteCredentials: true
    kubeconfigSecretRef:
      key: kubeconfig
      name: a1b2-kubeconfig
      namespace: clusters
    machines:
      type: kubermatic
read_as:
  lease: kube-teardown.managedcluster.a1b2
  pending: [load-balancers, volumes, image-registry, credentials-requests, nodes, cloud, control-plane, credentials]
  keeps: []
  notes: {}
status:
  outcome: in-progress
  skipped: []

# teardown delete, blocked at nodes
target: cluster-api/fleet/a1b2
cluster: {name: a1b2, record: context, aws: false}
record:
  apiVersion: kube-teardown.dev/v1alpha1
  kind: ManagedCluster
  metadata:
    annotations:
      kube-teardown.dev/cluster-api-uid: 357e6cb3-18c1-44d8-ae23-5b6fefee389b
      kube-teardown.dev/format: '1'
      kube-teardown.dev/machines: aws:///eu-central-1a/i-00000000000000017
      kube-teardown.dev/nodes: a1b2-md-0 - aws:///eu-central-1a/i-00000000000000017 7662f078
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:46:50Z'
    finalizers:
    - kube-teardown.dev/nodes
    - kube-teardown.dev/cloud
    - kube-teardown.dev/control-plane
    - kube-teardown.dev/credentials
    name: fleet.a1b2
  spec:
    controlPlane:
      type: cluster-api
    kubeconfigSecretRef:
      key: value
      name: a1b2-kubeconfig
      namespace: fleet
    machines:
      clusterName: a1b2
      namespace: fleet
      type: cluster-api
ids:
  kube-system: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
  cluster-api-cluster: 357e6cb3-18c1-44d8-ae23-5b6fefee389b
read_as:
  lease: kube-teardown.managedcluster.fleet.a1b2
  pending: [nodes, cloud, control-plane, credentials]
  keeps: []
  notes:
    kube-teardown.dev/cluster-api-uid: [357e6cb3-18c1-44d8-ae23-5b6fefee389b]
    kube-teardown.dev/machines: ['aws:///eu-central-1a/i-00000000000000017']
    kube-teardown.dev/nodes: ['a1b2-md-0 - aws:///eu-central-1a/i-00000000000000017 7662f078']
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]
status:
  outcome: blocked
  skipped: [load-balancers, volumes, image-registry, credentials-requests]

# teardown delete, blocked at cloud; with a Retain volume
target: managed/a1b2
cluster: {name: a1b2, record: managed, aws: true}
record:
  apiVersion: kube-teardown.dev/v1alpha1
  kind: ManagedCluster
  metadata:
    annotations:
      kube-teardown.dev/doomed-disks: vol-2ebb2e5d487102247
      kube-teardown.dev/format: '1'
      kube-teardown.dev/instances: aws:///eu-central-1a/i-d93b1ff6ded029a9d
      kube-teardown.dev/kept-disks: vol-bca1138f20582d14e
      kube-teardown.dev/machines: aws:///eu-central-1a/i-d93b1ff6ded029a9d
      kube-teardown.dev/network: vpc-46bba704d3bfa9042
      kube-teardown.dev/nodes: node-pool-1-ce3931fd-c3db9d52 - aws:///eu-central-1a/i-d93b1ff6ded029a9d 314fce17
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:46:28Z'
    finalizers: [kube-teardown.dev/cloud, kube-teardown.dev/control-plane, kube-teardown.dev/credentials]
    name: a1b2
  spec:
    cloud:
      aws:
        accountId: '296993516343'
        clusterName: a1b2
        region: eu-central-1
        vpcId: vpc-46bba704d3bfa9042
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
ids:
  kube-system: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
  vpc: vpc-46bba704d3bfa9042
  account: '296993516343'
  doomed-disk: vol-2ebb2e5d487102247
  kept-disk: vol-bca1138f20582d14e
read_as:
  lease: kube-teardown.managedcluster.a1b2
  pending: [cloud, control-plane, credentials]
  keeps: []
  notes:
    kube-teardown.dev/doomed-disks: [vol-2ebb2e5d487102247]
    kube-teardown.dev/instances: ['aws:///eu-central-1a/i-d93b1ff6ded029a9d']
    kube-teardown.dev/kept-disks: [vol-bca1138f20582d14e]
    kube-teardown.dev/machines: ['aws:///eu-central-1a/i-d93b1ff6ded029a9d']
    kube-teardown.dev/network: [vpc-46bba704d3bfa9042]
    kube-teardown.dev/nodes: ['node-pool-1-ce3931fd-c3db9d52 - aws:///eu-central-1a/i-d93b1ff6ded029a9d 314fce17']
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]

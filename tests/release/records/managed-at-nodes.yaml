# teardown delete, blocked at nodes; with Gardener, Karpenter and a Service that had no finalizer
target: managed/a1b2
cluster: {name: a1b2, record: managed, aws: false}
record:
  apiVersion: kube-teardown.dev/v1alpha1
  kind: ManagedCluster
  metadata:
    annotations:
      kube-teardown.dev/cleaned-up-loadbalancers: d8639216-2fc9-410f-99ac-3a549ae4b742
      kube-teardown.dev/doomed-disks: vol-00000000000000010
      kube-teardown.dev/format: '1'
      kube-teardown.dev/kept-disks: vol-00000000000000011
      kube-teardown.dev/machines: |-
        aws:///eu-central-1a/i-0000000000000000d
        aws:///eu-central-1a/i-0000000000000000e
      kube-teardown.dev/nodes: |-
        karpenter-spot-0 - aws:///eu-central-1a/i-0000000000000000e c1543395
        small-0 - aws:///eu-central-1a/i-0000000000000000d 970f9ab5
      kube-teardown.dev/not-checked: the Shoot of shoot--ci--a1b2 and its infrastructure are Gardener's to delete
      kube-teardown.dev/shared-secrets: cloudprovider
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:46:15Z'
    finalizers:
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
      namespace: shoot--ci--a1b2
      type: gardener
ids:
  kube-system: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
read_as:
  lease: kube-teardown.managedcluster.a1b2
  pending: [nodes, cloud, control-plane, credentials]
  keeps: []
  notes:
    kube-teardown.dev/cleaned-up-loadbalancers: [d8639216-2fc9-410f-99ac-3a549ae4b742]
    kube-teardown.dev/doomed-disks: [vol-00000000000000010]
    kube-teardown.dev/kept-disks: [vol-00000000000000011]
    kube-teardown.dev/machines: ['aws:///eu-central-1a/i-0000000000000000d', 'aws:///eu-central-1a/i-0000000000000000e']
    kube-teardown.dev/nodes:
    - karpenter-spot-0 - aws:///eu-central-1a/i-0000000000000000e c1543395
    - small-0 - aws:///eu-central-1a/i-0000000000000000d 970f9ab5
    kube-teardown.dev/not-checked: [the Shoot of shoot--ci--a1b2 and its infrastructure are Gardener's to delete]
    kube-teardown.dev/shared-secrets: [cloudprovider]
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]
status:
  outcome: blocked
  skipped: [load-balancers, volumes, image-registry, credentials-requests]

# teardown delete, blocked at nodes; with a Service that had no finalizer
target: kubermatic/a1b2
cluster: {name: a1b2, record: kubermatic-2020, aws: false}
record:
  apiVersion: kubermatic.k8s.io/v1
  kind: Cluster
  metadata:
    annotations:
      kube-teardown.dev/doomed-disks: vol-00000000000000013
      kube-teardown.dev/finished-steps: |-
        credentials-requests
        image-registry
        load-balancers
        volumes
      kube-teardown.dev/format: '1'
      kube-teardown.dev/machines: aws:///eu-central-1a/i-00000000000000012
      kube-teardown.dev/nodes: node-pool-1-17ebcebd-62e39831 - aws:///eu-central-1a/i-00000000000000012 395b4628
      kube-teardown.dev/paused: 'true'
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
      kubermatic.io/cleaned-up-loadbalancers: 4f72d000-631e-414d-95fd-d3745f9121f2
    deletionTimestamp: '2026-12-26T10:46:39Z'
    finalizers: [kubermatic.io/delete-nodes, kubermatic.io/cleanup-credentials-secrets]
    name: a1b2
  spec:
    cloud:
      dc: sandbox
      hetzner:
        credentialsReference:
          name: credential-hetzner-a1b2
          namespace: kubermatic
    clusterNetwork:
      dnsDomain: cluster.local
      pods:
        cidrBlocks: [172.25.0.0/16]
      proxyMode: ipvs
      services:
        cidrBlocks: [10.96.0.0/16]
    exposeStrategy: NodePort
    humanReadableName: a1b2
    pause: true
    version: 1.34.3
  status:
    namespaceName: cluster-a1b2
ids:
  kube-system: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
read_as:
  lease: kube-teardown.cluster.a1b2
  pending: [nodes, cloud, credentials]
  keeps: []
  notes:
    kube-teardown.dev/doomed-disks: [vol-00000000000000013]
    kube-teardown.dev/finished-steps: [credentials-requests, image-registry, load-balancers, volumes]
    kube-teardown.dev/machines: ['aws:///eu-central-1a/i-00000000000000012']
    kube-teardown.dev/nodes: ['node-pool-1-17ebcebd-62e39831 - aws:///eu-central-1a/i-00000000000000012 395b4628']
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]
    kubermatic.io/cleaned-up-loadbalancers: [4f72d000-631e-414d-95fd-d3745f9121f2]
status:
  outcome: blocked
  skipped: [load-balancers, volumes, image-registry, credentials-requests, control-plane]

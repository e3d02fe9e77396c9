# teardown delete --keep-load-balancers, blocked at volumes
target: kubermatic/a1b2
cluster: {name: a1b2, record: kubermatic-2020, aws: false}
record:
  apiVersion: kubermatic.k8s.io/v1
  kind: Cluster
  metadata:
    annotations:
      kube-teardown.dev/doomed-disks: vol-00000000000000009
      kube-teardown.dev/finished-steps: |-
        image-registry
        load-balancers
      kube-teardown.dev/format: '1'
      kube-teardown.dev/kept-load-balancers: |-
        lb-00000000000000008.cloud.invalid
        shop/web
      kube-teardown.dev/kept-steps: load-balancers
      kube-teardown.dev/paused: 'true'
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:45:53Z'
    finalizers:
    - kubermatic.io/delete-nodes
    - kubermatic.io/cleanup-credentials-secrets
    - kubermatic.io/cleanup-credentials-requests
    - kubermatic.io/cleanup-in-cluster-pv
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
fence:
- kind: ValidatingAdmissionPolicy
  apiVersion: admissionregistration.k8s.io/v1
  metadata:
    name: kube-teardown-fence
  spec:
    matchConstraints:
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [''], apiVersions: ['*'], resources: [services], scope: '*'}
      - {operations: [CREATE], apiGroups: [''], apiVersions: ['*'], resources: [persistentvolumeclaims], scope: '*'}
      - {operations: [CREATE], apiGroups: [imageregistry.operator.openshift.io], apiVersions: ['*'], resources: [configs], scope: '*'}
      - {operations: [CREATE], apiGroups: [cloudcredential.openshift.io], apiVersions: ['*'], resources: [credentialsrequests], scope: '*'}
      - {operations: [CREATE], apiGroups: [karpenter.sh], apiVersions: ['*'], resources: [nodepools], scope: '*'}
      - {operations: [CREATE], apiGroups: [karpenter.k8s.aws], apiVersions: ['*'], resources: [ec2nodeclasses], scope: '*'}
      - {operations: [CREATE], apiGroups: [cluster.k8s.io], apiVersions: ['*'], resources: [machinedeployments], scope: '*'}
      matchPolicy: Equivalent
    validations:
    - expression: request.resource.resource == 'services' && object.metadata.name != 'kube-teardown-fence' && (true)
      message: this cluster is being torn down; `teardown release` takes the fence down
      reason: Forbidden
    failurePolicy: Fail
- kind: ValidatingAdmissionPolicyBinding
  apiVersion: admissionregistration.k8s.io/v1
  metadata:
    name: kube-teardown-fence
    annotations:
      kube-teardown.dev/kept-steps: load-balancers
  spec:
    policyName: kube-teardown-fence
    validationActions: [Deny]
deleted: [PersistentVolumeClaim shop/data, Pod shop/data]
ids:
  kube-system: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
  disk: vol-00000000000000009
  load-balancer: lb-00000000000000008
  address: lb-00000000000000008.cloud.invalid
read_as:
  lease: kube-teardown.cluster.a1b2
  pending: [volumes, credentials-requests, nodes, cloud, credentials]
  keeps: [load-balancers]
  notes:
    kube-teardown.dev/doomed-disks: [vol-00000000000000009]
    kube-teardown.dev/finished-steps: [image-registry, load-balancers]
    kube-teardown.dev/kept-load-balancers: [lb-00000000000000008.cloud.invalid, shop/web]
    kube-teardown.dev/kept-steps: [load-balancers]
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]
status:
  outcome: blocked
  skipped: [load-balancers, image-registry, control-plane]

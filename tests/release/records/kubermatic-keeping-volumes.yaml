# teardown delete --keep-volumes, blocked at load-balancers
target: kubermatic/a1b2
cluster: {name: a1b2, record: kubermatic, aws: false}
record:
  apiVersion: kubermatic.k8c.io/v1
  kind: Cluster
  metadata:
    annotations:
      kube-teardown.dev/finished-steps: volumes
      kube-teardown.dev/format: '1'
      kube-teardown.dev/kept-disks: vol-00000000000000006
      kube-teardown.dev/kept-steps: volumes
      kube-teardown.dev/paused: 'true'
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:45:43Z'
    finalizers:
    - kubermatic.k8c.io/delete-nodes
    - kubermatic.k8c.io/cleanup-credentials-secrets
    - kubermatic.k8c.io/cleanup-in-cluster-lb
    name: a1b2
  spec:
    cloud:
      dc: sandbox
      hetzner:
        credentialsReference:
          name: credential-hetzner-a1b2
          namespace: kubermatic
      providerName: hetzner
    clusterNetwork:
      dnsDomain: cluster.local
      konnectivityEnabled: true
      nodeLocalDNSCacheEnabled: true
      pods:
        cidrBlocks: [172.25.0.0/16]
      proxyMode: ipvs
      services:
        cidrBlocks: [10.96.0.0/16]
    containerRuntime: containerd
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
      - {operations: [CREATE], apiGroups: [networking.k8s.io], apiVersions: ['*'], resources: [ingresses], scope: '*'}
      - {operations: [CREATE], apiGroups: [gateway.networking.k8s.io], apiVersions: ['*'], resources: [gateways], scope: '*'}
      - {operations: [CREATE], apiGroups: [imageregistry.operator.openshift.io], apiVersions: ['*'], resources: [configs], scope: '*'}
      - {operations: [CREATE], apiGroups: [cloudcredential.openshift.io], apiVersions: ['*'], resources: [credentialsrequests], scope: '*'}
      - {operations: [CREATE], apiGroups: [karpenter.sh], apiVersions: ['*'], resources: [nodepools], scope: '*'}
      - {operations: [CREATE], apiGroups: [karpenter.k8s.aws], apiVersions: ['*'], resources: [ec2nodeclasses], scope: '*'}
      - {operations: [CREATE], apiGroups: [cluster.k8s.io], apiVersions: ['*'], resources: [machinedeployments], scope: '*'}
      matchPolicy: Equivalent
    validations:
    - expression: request.resource.resource == 'services' && object.metadata.name != 'kube-teardown-fence' && (object.spec.type != 'LoadBalancer' || (oldObject != null && oldObject.spec.type == 'LoadBalancer'))
      message: this cluster is being torn down; `teardown release` takes the fence down
      reason: Forbidden
    failurePolicy: Fail
- kind: ValidatingAdmissionPolicyBinding
  apiVersion: admissionregistration.k8s.io/v1
  metadata:
    name: kube-teardown-fence
    annotations:
      kube-teardown.dev/kept-steps: volumes
  spec:
    policyName: kube-teardown-fence
    validationActions: [Deny]
deleted: [Service shop/web]
volume_patches:
- spec:
    persistentVolumeReclaimPolicy: Retain
ids:
  kube-system: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
  disk: vol-00000000000000006
read_as:
  lease: kube-teardown.cluster.a1b2
  pending: [load-balancers, nodes, cloud, credentials]
  keeps: [volumes]
  notes:
    kube-teardown.dev/finished-steps: [volumes]
    kube-teardown.dev/kept-disks: [vol-00000000000000006]
    kube-teardown.dev/kept-steps: [volumes]
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]
status:
  outcome: blocked
  skipped: [volumes, image-registry, credentials-requests, control-plane]

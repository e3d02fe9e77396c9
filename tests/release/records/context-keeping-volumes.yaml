# teardown delete --keep-volumes, blocked at load-balancers
target: context/workload
cluster: {name: a1b2, record: context, aws: false}
record:
  kind: ConfigMap
  apiVersion: v1
  metadata:
    name: kube-teardown
    namespace: kube-system
    deletionTimestamp: '2026-12-26T10:46:03Z'
    annotations:
      kube-teardown.dev/format: '1'
      kube-teardown.dev/kept-disks: vol-0000000000000000b
      kube-teardown.dev/kept-steps: volumes
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    finalizers:
    - kube-teardown.dev/load-balancers
    - kube-teardown.dev/credentials-requests
    - kube-teardown.dev/nodes
    - kube-teardown.dev/cloud
    - kube-teardown.dev/control-plane
    - kube-teardown.dev/credentials
  data:
    spec: '{}'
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
  disk: vol-0000000000000000b
read_as:
  lease: kube-teardown.configmap.kube-teardown
  pending: [load-balancers, credentials-requests, nodes, cloud, control-plane, credentials]
  keeps: [volumes]
  notes:
    kube-teardown.dev/kept-disks: [vol-0000000000000000b]
    kube-teardown.dev/kept-steps: [volumes]
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]
status:
  outcome: blocked
  skipped: [volumes, image-registry]

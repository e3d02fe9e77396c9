# teardown delete --keep-volumes, blocked at load-balancers
target: managed/a1b2
cluster: {name: a1b2, record: managed, aws: true}
record:
  apiVersion: kube-teardown.dev/v1alpha1
  kind: ManagedCluster
  metadata:
    annotations:
      kube-teardown.dev/format: '1'
      kube-teardown.dev/instances: aws:///eu-central-1a/i-eed3d3f573d4450e6
      kube-teardown.dev/kept-disks: vol-1fe376954580bb0a2
      kube-teardown.dev/kept-steps: volumes
      kube-teardown.dev/network: vpc-e9f194c662fe525d1
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:45:22Z'
    finalizers:
    - kube-teardown.dev/load-balancers
    - kube-teardown.dev/credentials-requests
    - kube-teardown.dev/nodes
    - kube-teardown.dev/cloud
    - kube-teardown.dev/control-plane
    - kube-teardown.dev/credentials
    name: a1b2
  spec:
    cloud:
      aws:
        accountId: '952173055859'
        clusterName: a1b2
        region: eu-central-1
        vpcId: vpc-e9f194c662fe525d1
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
  account: '952173055859'
  vpc: vpc-e9f194c662fe525d1
  instance: i-eed3d3f573d4450e6
  disk: vol-1fe376954580bb0a2
read_as:
  lease: kube-teardown.managedcluster.a1b2
  pending: [load-balancers, credentials-requests, nodes, cloud, control-plane, credentials]
  keeps: [volumes]
  notes:
    kube-teardown.dev/instances: ['aws:///eu-central-1a/i-eed3d3f573d4450e6']
    kube-teardown.dev/kept-disks: [vol-1fe376954580bb0a2]
    kube-teardown.dev/kept-steps: [volumes]
    kube-teardown.dev/network: [vpc-e9f194c662fe525d1]
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]

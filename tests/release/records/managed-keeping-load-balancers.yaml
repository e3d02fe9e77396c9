# teardown delete --keep-load-balancers, blocked at volumes
target: managed/a1b2
cluster: {name: a1b2, record: managed, aws: true}
record:
  apiVersion: kube-teardown.dev/v1alpha1
  kind: ManagedCluster
  metadata:
    annotations:
      kube-teardown.dev/doomed-disks: vol-c9290f47afe981dce
      kube-teardown.dev/format: '1'
      kube-teardown.dev/instances: aws:///eu-central-1a/i-18f42dfac99edbb17
      kube-teardown.dev/kept-load-balancers: |-
        k8s-2d11278ab02cd63a-1.eu-central-1.elb.amazonaws.com
        shop/web
      kube-teardown.dev/kept-steps: load-balancers
      kube-teardown.dev/network: vpc-9e52d372ec8b4ab7b
      kube-teardown.dev/workload-uid: c1ddb454-64df-4e4b-a96c-8674b3ca97b0
    deletionTimestamp: '2026-12-26T10:45:33Z'
    finalizers:
    - kube-teardown.dev/volumes
    - kube-teardown.dev/credentials-requests
    - kube-teardown.dev/nodes
    - kube-teardown.dev/cloud
    - kube-teardown.dev/control-plane
    - kube-teardown.dev/credentials
    name: a1b2
  spec:
    cloud:
      aws:
        accountId: '871815970938'
        clusterName: a1b2
        region: eu-central-1
        vpcId: vpc-9e52d372ec8b4ab7b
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
  account: '871815970938'
  vpc: vpc-9e52d372ec8b4ab7b
  instance: i-18f42dfac99edbb17
  disk: vol-c9290f47afe981dce
  address: k8s-2d11278ab02cd63a-1.eu-central-1.elb.amazonaws.com
read_as:
  lease: kube-teardown.managedcluster.a1b2
  pending: [volumes, credentials-requests, nodes, cloud, control-plane, credentials]
  keeps: [load-balancers]
  notes:
    kube-teardown.dev/doomed-disks: [vol-c9290f47afe981dce]
    kube-teardown.dev/instances: ['aws:///eu-central-1a/i-18f42dfac99edbb17']
    kube-teardown.dev/kept-load-balancers: [k8s-2d11278ab02cd63a-1.eu-central-1.elb.amazonaws.com, shop/web]
    kube-teardown.dev/kept-steps: [load-balancers]
    kube-teardown.dev/network: [vpc-9e52d372ec8b4ab7b]
    kube-teardown.dev/workload-uid: [c1ddb454-64df-4e4b-a96c-8674b3ca97b0]

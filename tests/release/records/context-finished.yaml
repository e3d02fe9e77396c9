# teardown delete --keep-volumes, finished: the record is gone and the fence stays
target: context/workload
cluster: {name: a1b2, record: context, aws: false}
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

# For a workload cluster with operators, beside workload-rbac.yaml. It lets `external-resources` name and delete their
# objects. To allow only naming, leave out `patch` and `delete`.
#
# RBAC has no wildcard for a part of a group's name, so add each group that your cluster serves: a run's `not_checked`
# names those that it could not list. `apiGroups: ["*"]` would do too, but lets the account read every Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-teardown-operators}
rules:
  - apiGroups:
      # Crossplane. Add the groups of your composites and claims.
      - ec2.aws.upbound.io
      - iam.aws.upbound.io
      - rds.aws.upbound.io
      - s3.aws.upbound.io
      # AWS Controllers for Kubernetes
      - dynamodb.services.k8s.aws
      - ec2.services.k8s.aws
      - elasticache.services.k8s.aws
      - iam.services.k8s.aws
      - rds.services.k8s.aws
      - s3.services.k8s.aws
      - sns.services.k8s.aws
      - sqs.services.k8s.aws
      # Config Connector
      - compute.cnrm.cloud.google.com
      - core.cnrm.cloud.google.com
      - iam.cnrm.cloud.google.com
      - pubsub.cnrm.cloud.google.com
      - sql.cnrm.cloud.google.com
      - storage.cnrm.cloud.google.com
      # Azure Service Operator
      - dbforpostgresql.azure.com
      - network.azure.com
      - resources.azure.com
      - storage.azure.com
    resources: ["*"]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [apiextensions.crossplane.io, protection.crossplane.io]
    resources: [usages, clusterusages]
    verbs: [list, watch]
  # These are only ever named.
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}
  - {apiGroups: [velero.io], resources: [backups], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-teardown-operators}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-teardown-operators}
subjects: [{kind: ServiceAccount, name: kube-teardown, namespace: kube-system}]

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusters.kube-teardown.dev
spec:
  group: kube-teardown.dev
  scope: Cluster
  names: {kind: ManagedCluster, listKind: ManagedClusterList, plural: managedclusters, singular: managedcluster}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Machines, type: string, jsonPath: .spec.machines.type}
        - {name: TTL, type: string, jsonPath: .spec.ttl}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Deleted, type: date, jsonPath: .metadata.deletionTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A cluster that kube-teardown may delete. Deleting this object asks for its teardown.
          required: [spec]
          properties:
            spec:
              type: object
              required: [kubeconfigSecretRef]
              properties:
                kubeconfigSecretRef:
                  type: object
                  description: The Secret that holds the cluster's kubeconfig.
                  required: [namespace, name]
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                    key: {type: string, description: "Default: kubeconfig."}
                machines:
                  type: object
                  description: The system that makes the cluster's machines.
                  required: [type]
                  properties:
                    type: {type: string, enum: [gardener, tke, cluster-api, karpenter, kubermatic]}
                    namespace: {type: string, description: For gardener and cluster-api.}
                    clusterName: {type: string, description: "For tke and cluster-api. Default: metadata.name."}
                cloud:
                  type: object
                  description: Where to look for what the cluster's controllers left.
                  required: [aws]
                  properties:
                    aws:
                      type: object
                      required: [region, clusterName]
                      properties:
                        region: {type: string}
                        clusterName: {type: string, description: The name in the ownership tags.}
                        accountId: {type: string, description: Credentials for any other account are refused.}
                        vpcId: {type: string, description: "Default: the VPC of the cluster's instances."}
                        roleArn: {type: string, description: A role to assume.}
                credentialsSecretRef:
                  type: object
                  description: The Secret with the keys accessKeyId and secretAccessKey.
                  required: [namespace, name]
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                deleteCredentials:
                  type: boolean
                  description: "Delete that Secret at the end. Default: false, since it is often shared."
                controlPlane:
                  type: object
                  description: The system that deletes the control plane.
                  required: [type]
                  properties:
                    type: {type: string, enum: [cluster-api, kind]}
                ttl:
                  type: string
                  description: A sweep deletes the cluster this long after this object was created, such as 8h.
                  pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                  minLength: 2

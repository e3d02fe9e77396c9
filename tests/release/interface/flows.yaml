delete-cluster: {type: object}
delete-cluster target: {type: string, required: true, position: 0}
delete-cluster options: {type: object, position: 1}
delete-cluster options timeout: {type: string, default: 30m}
delete-cluster options step: {type: null or string, enum: [cloud, control-plane, credentials, credentials-requests, fence, image-registry, load-balancers, nodes, preflight, verify, volumes]}
delete-cluster options keep_volumes: {type: boolean, default: false}
delete-cluster options keep_load_balancers: {type: boolean, default: false}
delete-cluster options delete_orphan_disks: {type: boolean, default: false}
delete-cluster options remove_finalizers: {type: array, default: []}
delete-cluster options remove_finalizers[]: {type: string}
delete-cluster options workload_gone: {type: boolean, default: false}
delete-cluster options confirm_timeout: {type: string, default: 2m}
delete-cluster options ignore_not_found: {type: boolean, default: false}
delete-cluster options allow_exec: {type: array, default: []}
delete-cluster options allow_exec[]: {type: string}
delete-cluster options aws: {type: null or object}
delete-cluster options aws region: {type: string, required: true, pattern: '^[a-z]{2,4}(-[a-z]+)+-[0-9]+$'}
delete-cluster options aws clusterName: {type: string, required: true, pattern: '^[0-9A-Za-z][-._0-9A-Za-z]*$', maxLength: 100}
delete-cluster options aws accountId: {type: null or string, pattern: '^[0-9]{12}$'}
delete-cluster options aws vpcId: {type: null or string, pattern: '^vpc-[0-9a-f]+$'}
delete-cluster options aws roleArn: {type: null or string, pattern: '^arn:[-a-z]+:iam::[0-9]{12}:role/.+$'}
delete-cluster options kubeconfig: {type: null or string}
delete-cluster options context: {type: null or string}
delete-cluster options uid: {type: null or string}
delete-cluster unattended: {type: null or object, position: 2}
delete-cluster unattended by: {type: string, required: true, enum: [event, sweep]}
delete-cluster unattended max_clusters: {type: integer, minimum: 1, default: 10}
delete-machine: {type: object}
delete-machine machine: {type: string, required: true, position: 0}
delete-machine cluster: {type: string, required: true, position: 1}
delete-machine options: {type: object, position: 2}
delete-machine options timeout: {type: string, default: 30m}
delete-machine options ignore_not_found: {type: boolean, default: false}
delete-machine options allow_exec: {type: array, default: []}
delete-machine options allow_exec[]: {type: string}
delete-machine options kubeconfig: {type: null or string}
delete-machine options context: {type: null or string}
delete-machine options uid: {type: null or string}
sweep: {type: object}
sweep max_clusters: {type: integer, minimum: 1, default: 10, position: 0}
sweep timeout: {type: string, default: 30m, position: 1}

delete-cluster:
  accepted:
    - {target: managed/a}
    - {target: managed/a, options: {step: preflight}}
    - {target: managed/a, options: {step: fence}}
    - {target: managed/a, options: {step: load-balancers}}
    - {target: managed/a, options: {step: volumes}}
    - {target: managed/a, options: {step: image-registry}}
    - {target: managed/a, options: {step: credentials-requests}}
    - {target: managed/a, options: {step: nodes}}
    - {target: managed/a, options: {step: cloud}}
    - {target: managed/a, options: {step: control-plane}}
    - {target: managed/a, options: {step: credentials}}
    - {target: managed/a, options: {step: verify}}
    - {target: managed/a, options: {step: null}}
    - {target: managed/a, options: {timeout: 1h30m, confirm_timeout: 90s}}
    - {target: managed/a, options: {keep_volumes: true, keep_load_balancers: true}}
    - {target: managed/a, options: {delete_orphan_disks: true, workload_gone: true, ignore_not_found: true}}
    - {target: managed/a, options: {remove_finalizers: [example.com/hold], allow_exec: [aws]}}
    - {target: managed/a, options: {kubeconfig: config, context: main, uid: '1234'}}
    - {target: managed/a, options: {aws: null}}
    - {target: managed/a, options: {aws: {region: eu-central-1, clusterName: A_1}}}
    - {target: managed/a, options: {aws: {region: eu-central-1, cluster_name: a, vpc_id: vpc-0a}}}
    - {target: managed/a, options: {aws: {region: eu-central-1, clusterName: A_1, accountId: '123456789012', vpcId: vpc-0a}}}
    - {target: managed/a, options: {aws: {region: eu-central-1, clusterName: A_1, roleArn: 'arn:aws:iam::123456789012:role/teardown'}}}
    - {target: managed/a, unattended: {by: event, max_clusters: 10}}
    - {target: managed/a, unattended: {by: sweep}}
  rejected:
    - {}
    - {target: managed/a, options: {step: no-such-step}}
    - {target: managed/a, options: {timeout: soon}}
    - {target: managed/a, options: {keep_volume: true}}
    - {target: managed/a, options: {aws: {region: eu-central-1, clusterName: a*}}}
    - {target: managed/a, options: {aws: {region: eu-central-1}}}
    - {target: managed/a, unattended: {by: nobody}}
    - {target: managed/a, unattended: {by: sweep, max_clusters: 0}}
delete-machine:
  accepted:
    - {machine: tke/m, cluster: managed/a}
    - {machine: tke/m, cluster: managed/a, options: {timeout: 5m, ignore_not_found: true, allow_exec: [aws]}}
    - {machine: tke/m, cluster: managed/a, options: {kubeconfig: config, context: main, uid: '1234'}}
  rejected:
    - {machine: tke/m}
    - {machine: tke/m, cluster: managed/a, options: {timeout: soon}}
    - {machine: tke/m, cluster: managed/a, options: {time_out: 5m}}
sweep:
  accepted:
    - {}
    - {max_clusters: 10, timeout: 30m}
  rejected:
    - {max_clusters: 0}
    - {timeout: soon}

teardown: {}
teardown --version: {names: [--version], flag: true}
teardown --kubeconfig: {names: [--kubeconfig]}
teardown --context: {names: [--context]}
teardown --help: {names: [--help, -h], flag: true}
teardown delete: {}
teardown delete argument-1: {multiple: true}
teardown delete --yes: {names: [--yes, -y], flag: true}
teardown delete --timeout: {names: [--timeout], default: 30m}
teardown delete --step: {names: [--step]}
teardown delete --selector: {names: [--selector, -l]}
teardown delete --concurrency: {names: [--concurrency], default: 8, min: 1, max: 100}
teardown delete --keep-volumes: {names: [--keep-volumes], flag: true}
teardown delete --keep-load-balancers: {names: [--keep-load-balancers], flag: true}
teardown delete --delete-orphan-disks: {names: [--delete-orphan-disks], flag: true}
teardown delete --workload-gone: {names: [--workload-gone], flag: true}
teardown delete --remove-finalizer: {names: [--remove-finalizer], multiple: true}
teardown delete --confirm-timeout: {names: [--confirm-timeout], default: 2m}
teardown delete --ignore-not-found: {names: [--ignore-not-found], flag: true}
teardown delete --aws-region: {names: [--aws-region]}
teardown delete --aws-cluster-name: {names: [--aws-cluster-name]}
teardown delete --aws-vpc: {names: [--aws-vpc]}
teardown delete --aws-account: {names: [--aws-account]}
teardown delete --allow-exec: {names: [--allow-exec], multiple: true}
teardown delete --output: {names: [--output, -o], default: text, enum: [text, json]}
teardown delete --verbose: {names: [--verbose, -v], flag: true}
teardown delete --kubeconfig: {names: [--kubeconfig]}
teardown delete --context: {names: [--context]}
teardown delete --help: {names: [--help, -h], flag: true}
teardown delete-machine: {}
teardown delete-machine argument-1: {required: true}
teardown delete-machine --cluster: {names: [--cluster], required: true}
teardown delete-machine --yes: {names: [--yes, -y], flag: true}
teardown delete-machine --timeout: {names: [--timeout], default: 30m}
teardown delete-machine --ignore-not-found: {names: [--ignore-not-found], flag: true}
teardown delete-machine --allow-exec: {names: [--allow-exec], multiple: true}
teardown delete-machine --output: {names: [--output, -o], default: text, enum: [text, json]}
teardown delete-machine --verbose: {names: [--verbose, -v], flag: true}
teardown delete-machine --kubeconfig: {names: [--kubeconfig]}
teardown delete-machine --context: {names: [--context]}
teardown delete-machine --help: {names: [--help, -h], flag: true}
teardown demo: {}
teardown demo --keep: {names: [--keep], flag: true}
teardown demo --help: {names: [--help, -h], flag: true}
teardown install: {}
teardown install --kubeconfig: {names: [--kubeconfig]}
teardown install --context: {names: [--context]}
teardown install --help: {names: [--help, -h], flag: true}
teardown plan: {}
teardown plan argument-1: {required: true}
teardown plan --keep-volumes: {names: [--keep-volumes], flag: true}
teardown plan --keep-load-balancers: {names: [--keep-load-balancers], flag: true}
teardown plan --delete-orphan-disks: {names: [--delete-orphan-disks], flag: true}
teardown plan --workload-gone: {names: [--workload-gone], flag: true}
teardown plan --aws-region: {names: [--aws-region]}
teardown plan --aws-cluster-name: {names: [--aws-cluster-name]}
teardown plan --aws-vpc: {names: [--aws-vpc]}
teardown plan --aws-account: {names: [--aws-account]}
teardown plan --allow-exec: {names: [--allow-exec], multiple: true}
teardown plan --output: {names: [--output, -o], default: text, enum: [text, json]}
teardown plan --kubeconfig: {names: [--kubeconfig]}
teardown plan --context: {names: [--context]}
teardown plan --help: {names: [--help, -h], flag: true}
teardown register: {}
teardown register argument-1: {required: true}
teardown register --kubeconfig: {names: [--kubeconfig]}
teardown register --context: {names: [--context]}
teardown register --help: {names: [--help, -h], flag: true}
teardown release: {}
teardown release argument-1: {required: true}
teardown release --yes: {names: [--yes, -y], flag: true}
teardown release --allow-exec: {names: [--allow-exec], multiple: true}
teardown release --kubeconfig: {names: [--kubeconfig]}
teardown release --context: {names: [--context]}
teardown release --help: {names: [--help, -h], flag: true}
teardown serve: {}
teardown serve --interval: {names: [--interval], default: 5m}
teardown serve --timeout: {names: [--timeout], default: 30m}
teardown serve --max-clusters: {names: [--max-clusters], default: 10, min: 1}
teardown serve --concurrency: {names: [--concurrency], default: 8, min: 1, max: 100}
teardown serve --port: {names: [--port], min: 0, max: 65535}
teardown serve --watch-only: {names: [--watch-only], flag: true}
teardown serve --allow-exec: {names: [--allow-exec], multiple: true}
teardown serve --kubeconfig: {names: [--kubeconfig]}
teardown serve --context: {names: [--context]}
teardown serve --help: {names: [--help, -h], flag: true}
teardown status: {}
teardown status argument-1: {}
teardown status --allow-exec: {names: [--allow-exec], multiple: true}
teardown status --output: {names: [--output, -o], default: text, enum: [text, json]}
teardown status --kubeconfig: {names: [--kubeconfig]}
teardown status --context: {names: [--context]}
teardown status --help: {names: [--help, -h], flag: true}
teardown sweep: {}
teardown sweep --yes: {names: [--yes, -y], flag: true}
teardown sweep --timeout: {names: [--timeout], default: 30m}
teardown sweep --max-clusters: {names: [--max-clusters], default: 10, min: 1}
teardown sweep --concurrency: {names: [--concurrency], default: 8, min: 1, max: 100}
teardown sweep --allow-exec: {names: [--allow-exec], multiple: true}
teardown sweep --output: {names: [--output, -o], default: text, enum: [text, json]}
teardown sweep --verbose: {names: [--verbose, -v], flag: true}
teardown sweep --kubeconfig: {names: [--kubeconfig]}
teardown sweep --context: {names: [--context]}
teardown sweep --help: {names: [--help, -h], flag: true}

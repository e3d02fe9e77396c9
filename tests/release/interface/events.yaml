kube-teardown.cluster.deleted: {id: kube-teardown.cluster.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.cluster.blocked: {id: kube-teardown.cluster.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.cluster.refused: {id: kube-teardown.cluster.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.cluster.failed: {id: kube-teardown.cluster.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.cluster.in-progress: {id: kube-teardown.cluster.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.machine.deleted: {id: kube-teardown.machine.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.machine.blocked: {id: kube-teardown.machine.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.machine.refused: {id: kube-teardown.machine.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.machine.failed: {id: kube-teardown.machine.managed/a, payload: [target, outcome, exit_code, message, blockers, not_checked]}
kube-teardown.sweep.refused: {id: kube-teardown.sweep, payload: [message]}

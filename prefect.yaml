# For workers:  prefect work-pool create kube-teardown --type process && prefect deploy --all
# docs/operating.md has the rest. `teardown serve` needs none of this.
name: kube-teardown

# Workers import the flows from the installed package.
pull: []

definitions:
  work_pool: &work_pool
    name: kube-teardown
  max_clusters: &max_clusters 10
  timeout: &timeout 30m

deployments:
  - name: delete-cluster
    entrypoint: kube_teardown.flows.delete_cluster.delete_cluster
    work_pool: *work_pool
    triggers:
      - name: delete a cluster on request
        type: event
        expect: [kube-teardown.cluster.delete-requested]
        for_each: [prefect.resource.id]
        parameters:
          target: "{{ event.payload.target }}"
          options:
            timeout: *timeout
            uid: "{{ event.payload.get('uid') }}"
          unattended:
            by: event
            max_clusters: *max_clusters

  - name: delete-machine
    entrypoint: kube_teardown.flows.delete_machine.delete_machine
    work_pool: *work_pool

  - name: sweep
    entrypoint: kube_teardown.flows.sweep.sweep
    work_pool: *work_pool
    parameters:
      max_clusters: *max_clusters
      timeout: *timeout
    schedules:
      - interval: 300
    # After an outage, the late sweeps would all start at once.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

  - name: scan
    entrypoint: kube_teardown.flows.scan.scan
    work_pool: *work_pool
    parameters:
      regions: [] # All that the account has enabled.
      timeout: *timeout
    schedules:
      - interval: 86400
        anchor_date: "2026-01-01T00:00:00Z"
        active: false # Switch it on to scan each night. deploy/scan-policy.json is the policy.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

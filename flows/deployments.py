"""The deployments of `teardown serve`. A test keeps them equal to those of prefect.yaml."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Interval
from prefect.types.entrypoint import EntrypointType

from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.flows.delete_machine import delete_machine
from kube_teardown.flows.runtime import events
from kube_teardown.flows.scan import scan
from kube_teardown.flows.sweep import sweep

MIDNIGHT = datetime(2026, 1, 1, tzinfo=UTC)
"""Scans are counted from here, or each restart would put the next one off by a whole interval."""


def deployments(
    interval: int, max_clusters: int, timeout: str, scan_interval: int = 0, scan_regions: Sequence[str] = ()
) -> list[RunnerDeployment]:
    """Without `scan_interval`, a scan is run only by hand. No `scan_regions` means all."""
    trigger = DeploymentEventTrigger(
        name="delete a cluster on request",
        expect={events.DELETE_REQUESTED},
        for_each={"prefect.resource.id"},
        parameters={
            "target": "{{ event.payload.target }}",
            "options": {"timeout": timeout, "uid": "{{ event.payload.get('uid') }}"},
            "unattended": {"by": "event", "max_clusters": max_clusters},
        },
    )
    one_at_a_time = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    return [
        _of(delete_cluster, triggers=[trigger]),
        _of(delete_machine),
        _of(
            sweep,
            interval=interval,
            parameters={"max_clusters": max_clusters, "timeout": timeout},
            concurrency_limit=one_at_a_time,
        ),
        _of(
            scan,
            schedules=[Interval(timedelta(seconds=scan_interval), anchor_date=MIDNIGHT)] if scan_interval else [],
            parameters={"regions": list(scan_regions), "timeout": timeout},
            concurrency_limit=one_at_a_time,
        ),
    ]


def _of(flow: Flow[..., Any], **settings: Any) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(flow, flow.name, entrypoint_type=EntrypointType.MODULE_PATH, **settings)
    # Said outright, or a deployment that had a work pool would keep it.
    deployment.work_pool_name = deployment.work_queue_name = None
    return deployment

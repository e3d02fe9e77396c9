"""Prefect's runner, made to outlive its server.

Prefect's own ends after three failed polls, or one 4xx. Starting it again would not do: its runs end with it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from prefect.runner import Runner
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from kube_teardown.flows.hosting.outage import Outage
from kube_teardown.flows.runtime import pace

T = TypeVar("T")
Poll = Callable[..., Awaitable[list[T]]]


class PatientRunner(Runner):
    def __init__(self, outage: Outage, limit: int):
        seconds = pace.current().poll
        super().__init__("kube-teardown", query_seconds=seconds, prefetch_seconds=seconds, limit=limit)
        self._outage = outage

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        # Prefect has no setting for this. These are its two polls: for new runs, and for cancelled ones.
        polling: Any = self._client
        polling.get_scheduled_flow_runs_for_deployments = self._patient(polling.get_scheduled_flow_runs_for_deployments)
        if observing := getattr(self._cancelling_observer, "_client", None):
            observing.read_flow_runs = self._patient(observing.read_flow_runs)
        return self

    async def __aexit__(self, *exc_info: Any) -> None:
        self.pause_on_shutdown = not self._outage.is_failing("poll")  # Prefect would try for a minute.
        await super().__aexit__(*exc_info)

    def _patient(self, poll: Poll[T]) -> Poll[T]:
        async def patiently(*args: Any, **kwargs: Any) -> list[T]:
            while True:
                try:
                    # The client's own retries would notice the server's return up to half a minute late.
                    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
                        found = await poll(*args, **kwargs)
                except Exception as error:  # A proxy's error page can fail in any layer.
                    await asyncio.sleep(max(self.query_seconds, self._outage.failed("poll", error)))
                else:
                    self._outage.worked("poll")
                    return found

        return patiently

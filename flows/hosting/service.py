"""`teardown serve`: the deployments, the runner of their flow runs, and the watch on the records."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from prefect.client.orchestration import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from kube_teardown.errors import BadInputError, RefusedError, TeardownError
from kube_teardown.flows.calling import flush
from kube_teardown.flows.hosting import ui_server
from kube_teardown.flows.hosting.outage import Outage
from kube_teardown.flows.hosting.runner import PatientRunner
from kube_teardown.flows.hosting.watcher import Watcher
from kube_teardown.flows.runtime import pace, runs

ALIVE_SECONDS = 30
SERVES = "management cluster "
Say = Callable[[str], None]


def is_configured() -> bool:
    return bool(get_current_settings().api.url)


@contextmanager
def server(port: int | None, say: Say) -> Iterator[None]:
    """The configured server, or one of our own."""
    settings = get_current_settings()
    with ExitStack() as stack:
        if not settings.api.url:
            say("starting a Prefect server on this machine; set PREFECT_API_URL to use your own")
            url = os.environ["PREFECT_API_URL"] = stack.enter_context(ui_server.running(port, Path(settings.home)))
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
            say(f"the UI is at {url.removesuffix('/api')}; for other commands, export PREFECT_API_URL={url}")
        elif port is not None:
            raise BadInputError("--port is for a server that `serve` starts, but PREFECT_API_URL names one")
        if problem := runs.trouble():
            raise TeardownError(problem)
        try:
            yield
        finally:
            flush.flush()


def serve(deployments: list[RunnerDeployment], management: str, watcher: Watcher, concurrency: int, say: Say) -> None:
    """Runs the deployments until a signal, which cancels the runs under way. `management` is that cluster's UID."""
    logging.getLogger("prefect.runner").setLevel(logging.WARNING)
    os.environ.setdefault("PREFECT_LOGGING_TO_API_BATCH_INTERVAL", str(pace.current().logs))
    runner = PatientRunner(outage := Outage(say), concurrency)
    for deployment in deployments:
        deployment.version = SERVES + management
        _check_takeover(deployment, say)
    for deployment in deployments:
        runner.add_deployment(deployment)
    signal.signal(signal.SIGINT, runner.handle_sigterm)
    threading.Thread(target=copy_context().run, args=[watcher.run, outage], name="watcher", daemon=True).start()
    say(f"serving {', '.join(deployment.name for deployment in deployments)}, and watching the records")
    with suppress(httpx.HTTPError):  # Only its last requests, at the shutdown, can raise this.
        asyncio.run(runner.start())
        if runner.pause_on_shutdown:
            return
    say(f"could not pause the schedule at {runs.server_name()}; its late sweeps wait for the next `serve`")


def _check_takeover(ours: RunnerDeployment, say: Say) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        theirs = client.read_deployment_by_name(ours.full_name)
        polled = theirs.last_polled and datetime.now(UTC) - theirs.last_polled < timedelta(seconds=ALIVE_SECONDS)
        if theirs.work_pool_name:
            say(f"taking {ours.name} from the work pool {theirs.work_pool_name}; `prefect deploy --all` gives it back")
        elif polled and (theirs.version or "").startswith(SERVES) and theirs.version != ours.version:
            raise RefusedError(
                "another `serve` uses this Prefect server for another management cluster, and either might take "
                f"the other's runs; give each its own server, or stop that one and wait {ALIVE_SECONDS}s"
            )

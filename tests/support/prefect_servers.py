"""Prefect servers for tests: the real one, with less work at its start and while it is idle."""

import shutil
from contextlib import contextmanager
from importlib.metadata import version

from kube_teardown.sandbox.host.prefect_server import PrefectServer, is_healthy
from kube_teardown.sandbox.planes import binaries
from tests.support.database import copy_schema

_UNUSED_SERVICES = ("CLEANUP_RECONCILER", "FOREMAN", "LATE_RUNS", "PAUSE_EXPIRATIONS", "REPOSSESSOR")
_WRITERS = ("EVENT_PERSISTER", "TASK_RUN_RECORDER")
SETTINGS = {
    **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _UNUSED_SERVICES},
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    # One transaction a second. By default each state of a task gets its own, and an event waits for up to 5 s.
    **{f"PREFECT_SERVER_SERVICES_{service}_BATCH_SIZE": "100" for service in _WRITERS},
    **{f"PREFECT_SERVER_SERVICES_{service}_FLUSH_INTERVAL": "1" for service in _WRITERS},
}


@contextmanager
def running(*, wait=True):
    """The migrations take longer than most tests, so the first server's tables are kept for later ones."""
    migrated = binaries.cache() / f"prefect-{version('prefect')}.db"
    if migrated.exists():
        settings = SETTINGS | {"PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false"}
        with PrefectServer(ui=False, wait=wait, settings=settings, copy_of=migrated) as server:
            yield server
        return
    with PrefectServer(ui=False, wait=wait, settings=SETTINGS) as server:
        yield server
        if is_healthy(server.api_url):
            migrated.parent.mkdir(parents=True, exist_ok=True)
            whole = migrated.with_name(server.home.name)  # A run beside this one must not see half a file.
            shutil.move(copy_schema(server, server.home / "empty") / "prefect.db", whole)
            whole.rename(migrated)

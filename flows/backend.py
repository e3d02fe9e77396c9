"""The Prefect server that a command's runs report to: the user's, or a temporary one."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from importlib import import_module
from typing import Self

from kube_teardown.errors import TeardownError
from kube_teardown.flows.local_server import LocalServer

ANSWER_SECONDS = 15
FLUSH_SECONDS = 30
_ENGINE = ("prefect.flow_engine", "prefect.task_engine", "fastapi.encoders")


class Backend:
    """Made early: a temporary server then starts while the plan is made and the user confirms."""

    def __init__(self) -> None:
        # A profile may name a server too, but reading it takes the seconds that the server can use.
        self._local = None if os.environ.get("PREFECT_API_URL") else LocalServer()
        self._loading = threading.Thread(target=import_module, args=["prefect.main"], name="import", daemon=True)
        self.lost = False
        """Whether the server has not got all that the runs sent. Prefect would hold up the process's exit for it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._local:
            self._local.close()

    def warm_up(self) -> None:
        """Loads Prefect while the user reads the plan."""
        self._loading.start()

    @cached_property
    def _url(self) -> str | None:
        if self._loading.ident:
            self._loading.join()
        from prefect.settings import get_current_settings

        if (url := get_current_settings().api.url) and self._local:
            self._local.close()
            self._local = None
        return url

    @property
    def is_temporary(self) -> bool:
        return not self._url

    @contextmanager
    def ready(self, say: Callable[[str], None], verbose: bool) -> Iterator[None]:
        if self.is_temporary:
            say("starting a temporary Prefect server; set PREFECT_API_URL to report to your own")
        import prefect.main  # noqa: F401  (It sets up logging.)
        from prefect.settings import PREFECT_API_URL, temporary_settings

        for module in _ENGINE:  # Before the wait for a temporary server, rather than after it.
            import_module(module)
        if not verbose:
            _silence_console()
        if self._local:
            self._local.wait()
        elif problem := trouble():
            raise TeardownError(f"{problem}; unset PREFECT_API_URL to run without one")
        with temporary_settings({PREFECT_API_URL: self._local.api_url}) if self._local else nullcontext():
            try:
                yield
            finally:
                self.lost = not flush()


def trouble() -> str | None:
    """Why the configured server does not answer, if so. Asks once, where Prefect's client would go on trying."""
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        client = get_client(httpx_settings={"timeout": ANSWER_SECONDS}, sync_client=True)
        if not (error := client.api_healthcheck()):
            return None
    url = client.api_url.copy_with(username=None, password=None)
    return f"the Prefect server at {url} does not answer ({type(error).__name__})"


def flush() -> bool:
    """Sends the last logs and events, for as long as the server answers. At exit, a temporary one would be gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    def drain() -> None:
        APILogWorker.drain_all()
        EventsWorker.drain_all()

    (draining := threading.Thread(target=drain, daemon=True)).start()
    for _ in range(FLUSH_SECONDS):
        draining.join(1)
        if not draining.is_alive() or trouble():
            break
    return not draining.is_alive()


def _silence_console() -> None:
    """The logs still go to the server."""
    loggers = [logging.getLogger(name) for name in ("", "prefect", "prefect.flow_runs", "prefect.task_runs")]
    for handler in (handler for logger in loggers for handler in logger.handlers):
        if isinstance(handler, logging.StreamHandler):
            handler.addFilter(lambda _: False)

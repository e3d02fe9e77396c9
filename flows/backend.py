"""The Prefect server that a command's runs report to: the user's, or a temporary one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from kube_teardown.errors import TeardownError
from kube_teardown.flows.local_server import LocalServer


class Backend:
    """Made early: a temporary server then starts while the plan is made and the user confirms."""

    def __init__(self) -> None:
        from prefect.settings import get_current_settings

        self._url = get_current_settings().api.url
        self._local = None if self._url else LocalServer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._local:
            self._local.close()

    @property
    def is_temporary(self) -> bool:
        return self._local is not None

    @contextmanager
    def ready(self, say: Callable[[str], None], verbose: bool) -> Iterator[None]:
        if self._local:
            say("starting a temporary Prefect server; set PREFECT_API_URL to report to your own")
        import prefect.main  # noqa: F401  (It sets up logging, and takes a second that the server needs too.)
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_URL, temporary_settings

        if not verbose:
            _silence_console()
        if self._local:
            self._local.wait()
        else:
            self._check()
        with temporary_settings({PREFECT_API_URL: self._local.api_url if self._local else self._url}):
            try:
                yield
            finally:
                if self._local:  # At exit, when Prefect would send these, the server is gone.
                    from prefect.events.worker import EventsWorker

                    APILogWorker.drain_all()
                    EventsWorker.drain_all()

    def _check(self) -> None:
        from prefect.client.orchestration import get_client

        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                url = client.api_url.copy_with(username=None, password=None)
                raise TeardownError(
                    f"the Prefect server at {url} does not answer ({type(error).__name__}); "
                    "unset PREFECT_API_URL to run without one"
                )


def _silence_console() -> None:
    """The logs still go to the server."""
    loggers = [logging.getLogger(name) for name in ("", "prefect", "prefect.flow_runs", "prefect.task_runs")]
    for handler in (handler for logger in loggers for handler in logger.handlers):
        if isinstance(handler, logging.StreamHandler):
            handler.addFilter(lambda _: False)

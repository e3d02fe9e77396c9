"""The Prefect server that a command's runs report to: the user's, or a temporary one."""

import logging
import os
from collections.abc import Callable
from concurrent import futures
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from importlib import import_module
from typing import Self

from kube_teardown import durations
from kube_teardown.call_threads import in_background
from kube_teardown.errors import BadInputError, NoAnswerError, TeardownError, TransientError
from kube_teardown.flows.hosting.local_server import LocalServer
from kube_teardown.flows.runtime import settings
from kube_teardown.run_context import RunContext

START_SECONDS = 300
_ENGINE = ("prefect.flow_engine", "prefect.task_engine", "fastapi.encoders")


class Backend:
    """The Prefect server that runs report to. Create it early, so that a temporary one starts during the plan."""

    def __init__(self) -> None:
        settings.share_proxies()
        # A profile may name a server too, but reading it takes the seconds that the server can use.
        self._local = None if os.environ.get("PREFECT_API_URL") else LocalServer()
        self._loading: futures.Future[object] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._local:
            self._local.close()

    def warm_up(self) -> None:
        """Loads Prefect while the user reads the plan."""
        settings.read()  # A mistake in them shows before the question.
        self._loading = in_background(lambda: import_module("prefect.main"), "import")

    @cached_property
    def _bad_settings(self) -> BadInputError | None:
        if self._loading:
            futures.wait([self._loading])
        try:
            settings.load()
        except BadInputError as error:
            return error
        return None

    @cached_property
    def is_temporary(self) -> bool:
        """False if Prefect's settings cannot be read, which `load` then reports."""
        if self._bad_settings:
            return False
        if (is_named := settings.names_a_server()) and self._local:
            self._local.close()
            self._local = None
        return not is_named

    def load(self, say: Callable[[str], None], verbose: bool) -> None:
        """Imports Prefect's engine, while a temporary server is still starting."""
        if self._bad_settings:
            raise self._bad_settings
        if self.is_temporary:
            say("starting a temporary Prefect server; set PREFECT_API_URL to report to your own")
        for module in _ENGINE:
            import_module(module)
        if not verbose:
            _silence_console()

    def ready(self, ctx: RunContext) -> AbstractContextManager[object]:
        """Waits for the server. Flows that are called inside the returned block report to it."""
        from prefect.settings import PREFECT_API_URL, temporary_settings

        from kube_teardown.flows.runtime import runs

        try:
            if self._local:
                ctx.call("the temporary Prefect server", self._local.wait)
                return temporary_settings({PREFECT_API_URL: self._local.api_url})
            problem = ctx.call(runs.server_name(), runs.trouble)
        except NoAnswerError as error:
            raise TeardownError(str(error)).because(error.cause) from None
        if problem:
            raise TransientError(f"{problem}; unset PREFECT_API_URL to run without one")
        return nullcontext()

    def patience(self, timeout: str) -> RunContext:
        """The context for `ready`. A temporary server's start is our own work, and does not count as a hang."""
        return RunContext(START_SECONDS if self.is_temporary else durations.parse(timeout))


def _silence_console() -> None:
    """The logs still go to the server."""
    loggers = [logging.getLogger(name) for name in ("", "prefect", "prefect.flow_runs", "prefect.task_runs")]
    for handler in (handler for logger in loggers for handler in logger.handlers):
        if isinstance(handler, logging.StreamHandler):
            handler.addFilter(lambda _: False)

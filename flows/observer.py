"""How a caller in the same process, such as the terminal, follows a run. A flow's parameters cannot carry it."""

from contextvars import ContextVar

from kube_teardown.tasks.run import Teardown


class Observer:
    def started(self, run: Teardown) -> None:
        """`run.report` changes as the run goes on; `run.brake` stops it."""

    def said(self, run: Teardown, step: str, text: str) -> None:
        """Called from the step's thread."""

    def concluded(self, run: Teardown) -> None:
        """The report is final and the Lease is free. Prefect has yet to learn the run's last state."""


current: ContextVar[Observer] = ContextVar("observer", default=Observer())  # noqa: B039

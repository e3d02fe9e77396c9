"""How a caller in the same process, such as the terminal, follows a run. A flow's parameters cannot carry it."""

from contextvars import ContextVar

from kube_teardown.gate.run import Run


class Observer:
    def started(self, run: Run) -> None:
        """`run.report` changes as the run goes on, and `run.ctx` stops it."""

    def said(self, target: str, step: str, text: str) -> None:
        """Called from the step's thread. `step` is empty for a line about the whole run."""

    def concluded(self, run: Run) -> None:
        """The report is final and the lock is free. Prefect has yet to learn the run's last state."""


current: ContextVar[Observer] = ContextVar("observer", default=Observer())  # noqa: B039

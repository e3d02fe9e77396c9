"""The flows' task runner. It runs tasks on threads, and creates a task run only once its `wait_for` has completed.

Prefect's own runner creates each task run at once. One that is never reached stays pending, and the UI draws it as
if it ran for ever.
"""

from collections.abc import Iterable
from typing import Any, Self
from uuid import uuid4

from prefect import Task
from prefect.futures import PrefectConcurrentFuture, PrefectFuture
from prefect.states import Cancelled
from prefect.task_engine import run_task_sync
from prefect.task_runners import TaskRunner

from kube_teardown.call_threads import in_background


class InTurnTaskRunner(TaskRunner[PrefectFuture[Any]]):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def duplicate(self) -> Self:
        return type(self)()

    def submit(
        self,
        task: Task[Any, Any],
        parameters: dict[str, Any],
        wait_for: Iterable[PrefectFuture[Any]] | None = None,
        dependencies: dict[str, Any] | None = None,
    ) -> PrefectFuture[Any]:
        id, earlier = uuid4(), list(wait_for or ())

        def run() -> Any:
            for future in earlier:
                future.wait()
            if not all(future.state.is_completed() for future in earlier):
                return Cancelled(name="NotReached")
            return run_task_sync(
                task, id, parameters=parameters, wait_for=earlier, return_type="state", dependencies=dependencies
            )

        return PrefectConcurrentFuture(id, in_background(run, task.name))

"""What `history` knows of one run. The run stores it in Prefect as an artifact, which later releases must read."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel

from kube_teardown.report import CALLED_OFF, Account, Report, Via

TYPE = "result"
"""Prefect's UIs leave an artifact of this type off a run's page."""
DESCRIPTION = "For `teardown history`"
LONGEST_MESSAGE = 1000
MOST_UNCHECKED = 20


class Entry(BaseModel):
    flow_run_id: str = ""
    target: str
    started_at: datetime
    ended_at: datetime | None = None
    outcome: str = "in-progress"
    cause: str = ""
    message: str = ""
    actor: str = ""
    via: Via = ""
    ran_as: str = ""
    reason: str = ""
    step: str = ""
    left_over: int | None = None
    not_checked: list[str] = []
    uids: set[str] = set()
    """What the run was pinned to."""
    teardown: Account | None = None

    @classmethod
    def of(cls, report: Report) -> Self:
        shorter = {
            "message": report.message[:LONGEST_MESSAGE],
            "not_checked": [line[:LONGEST_MESSAGE] for line in report.not_checked[:MOST_UNCHECKED]],
            "left_over": report.left_over if report.ended_at and report.teardown else None,
        }
        return cls.model_validate(report.model_dump(exclude={"steps"}) | shorter)

    @property
    def word(self) -> str:
        """Its outcome as people read it."""
        return self.cause if self.cause in (*CALLED_OFF, "crashed", "not-found") else self.outcome

    @property
    def has_deleted(self) -> bool:
        return self.word == "deleted"

    @property
    def record(self) -> str:
        """The UID of the record of the teardown that it was part of, if that had begun."""
        return self.teardown.uid if self.teardown else ""

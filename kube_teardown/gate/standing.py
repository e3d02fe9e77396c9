"""What `status` adds to a report: one word for the cluster's state, its expiry, its protection and its run."""

from datetime import datetime
from typing import Any, Literal, Self

from kube_teardown.errors import BadInputError
from kube_teardown.gate import standstill
from kube_teardown.kube.lease import LeaseObject
from kube_teardown.report import Report
from kube_teardown.tables import order
from kube_teardown.targets import due, expiry, formats, notes
from kube_teardown.targets.stored_record import StoredRecord

FENCE = "fence"
Standing = Literal["idle", "due", "expired", "deleting", "stalled", "blocked", "emptied", "malformed", "unknown"]


class Status(Report):
    state: Standing = "unknown"
    """docs/fleet.md explains each."""
    detail: str = ""
    """What blocks it, or the step that it is at."""
    being_deleted: bool = False
    expires_at: datetime | None = None
    expires_in_seconds: int | None = None
    """By the API server's clock. Negative once it has expired."""
    protected: bool = False
    run_alive: bool | None = None
    """None if the Leases could not be read."""
    run: str = ""
    """The holder of its Lease."""
    run_is_unattended: bool = False
    """Whether a sweep or an event started it, so that it makes way for a person's."""

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(**{"detail": report.message, **dict(report)})

    @property
    def whose_run(self) -> str:
        return self.run + ", unattended" * self.run_is_unattended

    def read(self, record: StoredRecord[Any]) -> None:
        """Takes what the record itself says. It makes no request."""
        self.being_deleted, self.protected = record.is_being_deleted, self.protected or due.is_protected(record)
        if formats.was_begun(record.annotations) and self.steps:
            self.steps[0].state = "blocked" if self.steps[0].blockers else "done"
        try:
            self.expires_at = None if self.being_deleted and record.spec else expiry.expires_at(record)
        except BadInputError as error:
            self.state, self.detail = "malformed", str(error)
        if not self.detail and not self.run_alive and any(map(record.is_pending, standstill.steps_noted(record))):
            self.detail = "an earlier run gave up there"
        if self.expires_at:
            self.expires_in_seconds = int((self.expires_at - record.api.transport.now()).total_seconds() // 1)
        if notes.STEPS.key in record.annotations:  # The first release noted too little to tell done from skipped.
            finished = notes.FINISHED_STEPS.read(record.annotations)
            for step in (step for step in self.steps if finished and step.name in {FENCE, *finished}):
                step.state = step.state if step.remaining or step.blockers else "done"

    def held_by(self, lease: LeaseObject | None, is_known: bool) -> None:
        self.run = (lease and lease.spec.holder_identity) or ""
        self.run_is_unattended = bool(lease and lease.makes_way)
        self.run_alive = bool(lease) if lease or is_known else None

    def settle(self, is_blocked: bool) -> Self:
        """Chooses the word, once all else is known."""
        if self.state != "unknown":
            return self
        if self.expires_in_seconds is not None and self.expires_in_seconds < 0 and not self.run_alive:
            self.state = "expired" if self.protected else "due"
        elif is_blocked or (self.being_deleted and self.protected):
            self.state = "blocked"
        elif self.being_deleted or self.run_alive:
            self.state = "stalled" if self.run_alive is False else "deleting"
            self.detail = "; ".join(filter(None, (self._position(), self.detail)))
        else:
            self.state = "idle"
        return self

    def _position(self) -> str:
        to_do = [step.name for step in self.steps if step.state not in ("done", "skipped")]
        now = [name for name in to_do if order.turn_of(name) == order.turn_of(to_do[0])]
        busy = [name for name in now if self.step(name).remaining]
        return f"at {', '.join(busy or now)}" if now else ""

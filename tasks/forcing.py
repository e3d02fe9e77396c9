"""--remove-finalizer: takes a named finalizer off what blocks a step, and records what may leak."""

import re
import time
from typing import Any

from kube_teardown import durations
from kube_teardown.clusters import notes
from kube_teardown.clusters.record import Record
from kube_teardown.diagnosis.owners import owner_of
from kube_teardown.errors import TransientError
from kube_teardown.findings import Finding
from kube_teardown.kube.core import Entrance, Volume
from kube_teardown.kube.errors import ApiError, withholding
from kube_teardown.tasks.step import Step, check_record

PATIENCE_SECONDS = 30
"""A controller gets this long, or a third of the time-out, before we take it for stuck."""
RETRY_SECONDS = 5
_LEAK = re.compile(r"--remove-finalizer .* \(([^()]*)\) may be left")


class Forcing:
    def __init__(self, step: Step):
        self._step = step
        options = step.cluster.options
        self._names = set(options.remove_finalizers)
        self._patience = min(PATIENCE_SECONDS, durations.parse(options.timeout) / 3)
        self._since: dict[str, float] = {}

    def apply(self, current: list[Finding]) -> None:
        for finding in current if self._names else ():
            if self._is_stuck(finding):
                self._force(finding)

    def _is_stuck(self, finding: Finding) -> bool:
        obj = finding.obj
        if not obj or finding.action == "keep" or not self._names & set(obj.finalizers):
            return False
        # What is only waited for may never be terminating: a released volume, a Service that changed its type.
        released = isinstance(obj, Volume) and obj.status.phase in ("Released", "Failed")
        if not (obj.terminating or released or (isinstance(obj, Entrance) and finding.action == "wait")):
            return False
        deleted = obj.metadata.deletion_timestamp
        before_us = (finding.api.transport.now() - deleted).total_seconds() if deleted and finding.api else 0
        since = self._since.setdefault(obj.uid, time.monotonic() - max(0, before_us))
        return time.monotonic() - since >= self._patience

    def _force(self, finding: Finding) -> None:
        api, obj, record = finding.api, finding.obj, self._step.record
        assert api
        assert obj
        record.refresh()
        check_record(self._step)
        held = obj.addresses if isinstance(obj, Entrance) else [obj.disk] if isinstance(obj, Volume) else []
        for name in sorted(self._names & set(obj.finalizers)):
            leak = owner_of(name).guards + (f" ({', '.join(held)})" if any(held) else "")
            # Noted first: a crash must not lose it.
            line = f"--remove-finalizer {name} on {obj}: {leak} may be left"
            record.note({notes.NOT_CHECKED: [line], notes.LEAKED_DISKS: held if isinstance(obj, Volume) else []})
            try:
                with withholding(str(obj)):  # It may be of any kind, and some hold keys.
                    if isinstance(obj, Volume) and not obj.terminating:
                        api.delete(obj)
                    api.remove_finalizer(obj, name)
            except TransientError:
                raise
            except ApiError as error:
                self._step.remark(f"--remove-finalizer could not take {name} off {obj}: {error}")
                self._since[obj.uid] = time.monotonic() - self._patience + RETRY_SECONDS
            else:
                is_sought = self._step.cluster.spec.cloud and any(held)
                sequel = f"`cloud` looks for {leak}" if is_sought else f"{leak} may be left"
                self._step.remark(f"--remove-finalizer took {name} off {obj}; {sequel}")


def left_behind(record: Record[Any]) -> set[str]:
    """The addresses and disks, in lower case, whose finalizers were taken off."""
    return {each for line in record.noted(notes.NOT_CHECKED) for each in _named_in(line)}


def is_false_alarm(line: str, record: Record[Any]) -> bool:
    """Whether `cloud` has since deleted all that this line of `not_checked` warns of."""
    cleared = {each.lower() for each in record.noted(notes.CLEARED)}
    return bool(named := _named_in(line)) and named <= cleared and not record.owes("cloud")


def _named_in(line: str) -> set[str]:
    match = _LEAK.fullmatch(line)
    return {each.rpartition("/")[2].lower() for each in match[1].split(", ")} if match else set()

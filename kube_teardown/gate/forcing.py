"""--remove-finalizer: takes a named finalizer off what blocks a step, and records what may leak."""

import re
from collections.abc import Iterable

from kube_teardown import durations
from kube_teardown.controllers import owner_of
from kube_teardown.errors import TransientError
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step
from kube_teardown.gate.turn import check_record
from kube_teardown.kube.core import Exposed, Volume
from kube_teardown.kube.errors import ApiError, redacting
from kube_teardown.targets import notes, spelling
from kube_teardown.targets.record import Record

RETRY_SECONDS = 5
_LEAK = re.compile(r"--remove-finalizer .* \(([^()]*)\) may be left")


class Forcing:
    def __init__(self, step: Step):
        self._step = step
        options = step.cluster.options
        self._names = set(options.remove_finalizers)
        self._patience = min(step.ctx.waits.before_forcing, durations.parse(options.timeout) / 3)
        self._since: dict[str, float] = {}
        self._accounted: set[str] = set()
        """The names that this step has seen on something, or has remarked on."""

    def apply(self, current: list[Finding]) -> None:
        for finding in current if self._names else ():
            if self._is_stuck(finding):
                self._force(finding)
        self.remark_on_unmatched(current)

    def remark_on_unmatched(self, current: list[Finding]) -> None:
        """Not a refusal: the name may be right for a later step, or for the next cluster."""
        if not self._names - self._accounted:
            return
        present = {name for each in current if each.obj for name in each.obj.finalizers}
        self._accounted |= present
        if not self._step.report.blockers:
            return
        for name in sorted(self._names - self._accounted):
            self._accounted.add(name)
            guess = spelling.did_you_mean(spelling.near(name, present - self._step.record.step_finalizers)[:1])
            self._step.remark(f"--remove-finalizer {name}: nothing that this step waits for has it{guess}")

    def _is_stuck(self, finding: Finding) -> bool:
        obj = finding.obj
        if not obj or finding.action == "keep" or not self._names & set(obj.finalizers):
            return False
        # What is only waited for may never be terminating: a released volume, a Service that changed its type.
        released = isinstance(obj, Volume) and obj.status.phase in ("Released", "Failed")
        if not (obj.terminating or released or (isinstance(obj, Exposed) and finding.action == "wait")):
            return False
        deleted = obj.metadata.deletion_timestamp
        before_us = (finding.api.transport.now() - deleted).total_seconds() if deleted and finding.api else 0
        since = self._since.setdefault(obj.uid, self._step.ctx.now() - max(0, before_us))
        return self._step.ctx.now() - since >= self._patience

    def _force(self, finding: Finding) -> None:
        api, obj, record = finding.api, finding.obj, self._step.record
        assert api
        assert obj
        record.refresh()
        check_record(self._step)
        held = obj.addresses if isinstance(obj, Exposed) else [obj.disk] if isinstance(obj, Volume) else []
        for name in sorted(self._names & set(obj.finalizers)):
            leak = owner_of(name).guards + (f" ({named})" if (named := ", ".join(held) or finding.external_id) else "")
            # Noted first: a crash must not lose it.
            line = f"--remove-finalizer {name} on {obj}: {leak} may be left"
            record.note({notes.NOT_CHECKED: [line], notes.LEAKED_DISKS: held if isinstance(obj, Volume) else []})
            try:
                with redacting(str(obj)):  # It may be of any kind, and some hold keys.
                    if isinstance(obj, Volume) and not obj.terminating:
                        api.delete(obj)
                    api.remove_finalizer(obj, name)
            except TransientError:
                raise
            except ApiError as error:
                self._step.remark(f"--remove-finalizer could not take {name} off {obj}: {error}")
                self._since[obj.uid] = self._step.ctx.now() - self._patience + RETRY_SECONDS
            else:
                is_sought = self._step.cluster.spec.cloud and any(held)
                sequel = f"`cloud` looks for {leak}" if is_sought else f"{leak} may be left"
                self._step.remark(f"--remove-finalizer took {name} off {obj}; {sequel}")


def unused(names: Iterable[str], record: Record) -> list[str]:
    """Those of the finalizers that no run of this teardown took off anything."""
    lines = record.noted(notes.NOT_CHECKED)
    return [name for name in names if not any(line.startswith(f"--remove-finalizer {name} on ") for line in lines)]


def left_behind(record: Record) -> set[str]:
    """The addresses and disks, in lower case, whose finalizers were taken off."""
    return {each for line in record.noted(notes.NOT_CHECKED) for each in _named_in(line)}


def is_cleared(line: str, record: Record) -> bool:
    """Whether a later step has set out to delete all that this line of `not_checked` warns of."""
    cleared = {each.lower() for each in record.noted(notes.CLEARED)}
    return bool(named := _named_in(line)) and named <= cleared


def _named_in(line: str) -> set[str]:
    match = _LEAK.fullmatch(line)
    return {each.rpartition("/")[2].lower() for each in match[1].split(", ")} if match else set()

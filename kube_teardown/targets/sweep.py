"""One look at all records: which are due, and whether it is safe to start them."""

from collections.abc import Callable
from typing import Any

from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.kube import lease
from kube_teardown.kube.api import Api
from kube_teardown.report import Report
from kube_teardown.targets import due, formats, lookup, signs
from kube_teardown.targets.stored_record import StoredRecord


class Sweep:
    def __init__(self, api: Api, max_clusters: int, say: Callable[[str], None]):
        """Writes nothing."""
        self.api, self._say = api, say
        self.records = lookup.all_records(api)
        """Also those that have not opted in."""
        self.why = {
            str(record.target): f"{record.lacking_opt_in} {due.OPTED_IN}" if record.lacking_opt_in else ""
            for record in self.records
        }
        """For each target, why it is taken or left."""
        self.due: list[StoredRecord[Any]] = []
        self._others: list[StoredRecord[Any]] = []
        self.faults: list[Report] = []
        """Of records that could not be judged."""
        self.refusal: RefusedError | None = None
        records = list(filter(due.is_opted_in, self.records))
        try:
            due.refuse_if_uninstalling(api)
            for record in records:
                self._judge(record)
            due.refuse_if_too_many([str(record.target) for record in self.due], max_clusters)
        except RefusedError as error:
            self.refusal = error
            for target in (str(record.target) for record in self.due):
                self.why[target] = f"the sweep refuses, though {self.why[target]}"
            self.why = {target: why or "the sweep refuses" for target, why in self.why.items()}
        if not self.due and not self.refusal:
            say(f"nothing is due (records: {len(records)})")

    def _judge(self, record: StoredRecord[Any]) -> None:
        target = str(record.target)
        try:
            if not (reason := due.why_due(record)):
                self.why[target] = due.why_not_due(record)
            elif due.is_protected(record):
                self._leave(record, f"alone, though {reason}: it has {signs.sign(record.obj, signs.PROTECT)}")
            else:
                self._say(f"{target} is due: {reason}")
                self.why[target] = reason
                self.due.append(record)
                return
            self._others.append(record)
        except TeardownError as error:
            self.why[target] = str(error)
            self.faults.append(Report(target=target).end_with(error))

    def _leave(self, record: StoredRecord[Any], how: str) -> None:
        self._say(f"{record.target} is left {how}")
        self.why[str(record.target)] = f"it is left {how}"

    def adopt(self) -> list[Report]:
        """Adds our finalizers to the records that are not due. Returns a report for each failure."""
        faults = []
        for record in self._others:
            try:
                due.adopt(record)
            except TeardownError as error:
                faults.append(Report(target=str(record.target)).end_with(error))
        return faults

    def idle(self) -> list[StoredRecord[Any]]:
        """The due records that no run is working on. New ones come first, so that stuck ones do not take every slot."""
        found = []
        for record in sorted(self.due, key=lambda record: formats.was_begun(record.annotations)):
            if holder := lease.holder(record.api, record.lease_name):
                self._leave(record, f"to {holder}")
            else:
                found.append(record)
        return found

"""The part of `cloud` that looks at the `Retain` volumes once more, before --delete-retained takes their disks.

`volumes` noted them, but a person may have set `keep` on one since, and may have given the option only now.
"""

from collections.abc import Collection

from kube_teardown.errors import LostError, NoAnswerError, RefusedError, StoppedError, TeardownError
from kube_teardown.findings import Finding
from kube_teardown.gate.left_over import Entry
from kube_teardown.gate.step import Step
from kube_teardown.kube.errors import AbsentError
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Notes

CHECK = "whether a Retain volume has got keep since volumes ran"


class RetainedDisks:
    def __init__(self, step: Step):
        self._step = step
        self._has_looked = self._is_unread = False
        self._chosen: set[str] = set()
        """The noted disks that the user keeps by now."""
        self.not_checked: list[str] = []

    @property
    def may_go(self) -> bool:
        return self._step.cluster.deletes_retained and not self._is_unread

    def look(self) -> None:
        """Only once, since the disks go at the step's first look. A cluster that is lost has no sign to obey."""
        step, noted = self._step, self._step.record.noted(notes.RETAINED_DISKS)
        if self._has_looked or not (noted and self.may_go and step.cluster.has_workload):
            return
        try:
            kept = step.keeper.look()
        except (StoppedError, RefusedError, NoAnswerError):
            raise
        except TeardownError as error:
            self._is_unread = not isinstance(error, LostError | AbsentError)
            self.not_checked = [CHECK if self.may_go else f"{CHECK}, so their disks stay: {error}"]
        else:
            disks = (volume.disk for volume in kept.contents.volumes if volume.uid in kept.chosen)
            self._chosen = {disk for disk in disks if notes.digest(disk) in noted}
        self._has_looked = True

    def among(self, kept_disks: Collection[str]) -> frozenset[str]:
        """Those that only `Retain` keeps."""
        digests = self._step.record.noted(notes.RETAINED_DISKS)
        return frozenset(disk for disk in kept_disks if notes.digest(disk) in digests) - self._chosen

    def to_forget(self, found: list[Finding]) -> Notes:
        """A disk that is kept by choice, or deleted, is no longer left over by `volumes`."""
        deleted = (finding.external_id for finding in found if finding.action == "delete")
        settled = {disk.rpartition("/")[2].lower() for disk in (*self._chosen, *deleted)}
        lines = [line for line in self._step.record.noted(notes.LEFT_OVER) if Entry.read(line).key in settled]
        return {notes.RETAINED_DISKS: [*map(notes.digest, self._chosen)], notes.LEFT_OVER: lines}

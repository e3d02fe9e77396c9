"""One answer to "what is kept?" for all the steps of a run, worked out again whenever the cluster changes."""

import threading
from collections.abc import Collection, Mapping
from typing import Any

from kube_teardown.errors import TeardownError
from kube_teardown.keeping.contents import Reader
from kube_teardown.keeping.kept import Kept
from kube_teardown.keeping.memory import Memory
from kube_teardown.kube.errors import ApiError
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.machines.lookup import doomed_nodes
from kube_teardown.targets import formats
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import KEPT_OBJECTS, Notes

CLOSE_SECONDS = 1


class Keeper:
    def __init__(self, cluster: Cluster):
        self._cluster, self._reader = cluster, Reader(cluster)
        self._lock = threading.Lock()
        self._kept: Kept | None = None
        self._choices: object = None
        self._spared: Mapping[str, str] | None = None
        self._earlier = Memory()
        self._follows = False

    def follow(self) -> None:
        """Makes the keeper watch the cluster. Until then it answers from one look, which is all that a plan needs."""
        self._follows = True

    def spare(self, reasons: Mapping[str, str]) -> None:
        """Takes the cloud's word on what must stay, by disk or address."""
        with self._lock:
            if reasons != self._spared:
                self._spared, self._kept = reasons, None

    def look(self, view: View | None = None, kinds: Collection[Kind[Any]] = ()) -> Kept:
        """`kinds` are those that the caller deletes. They are listed afresh for each new view, which changes wake."""
        with self._lock:
            reader = self._reader
            if view and self._follows and reader.view.wakes(view):
                self._kept = None
                reader.renew(kinds)
            if self._follows and reader.view.wait(0):
                self._kept = None
            choices = self._cluster.kept_steps, self._cluster.deletes_external_resources
            if not self._kept or self._choices != choices:
                self._choices, self._kept = choices, None
                self._kept = self._work_out()
            if denied := next((reader.denied[kind] for kind in kinds if kind in reader.denied), None):
                raise denied.with_traceback(None)
            return self._kept

    @property
    def unread_kinds(self) -> dict[Kind[Any], ApiError]:
        """The custom kinds that the last look went without."""
        return self._reader.externals.unread

    @property
    def to_note(self) -> Notes:
        """What the record must hold before a safeguard or a delete is sent."""
        at_risk = self._earlier.at_risk
        return {KEPT_OBJECTS: at_risk, **formats.needing(KEPT_OBJECTS)} if at_risk else {}

    def close(self) -> None:
        """Gives up on a look that hangs: a run that is cancelled must end, and its watches end with it."""
        if self._lock.acquire(timeout=CLOSE_SECONDS):
            self._reader.view.clear()
            self._kept = None
            self._lock.release()

    def _work_out(self) -> Kept:
        cluster, view = self._cluster, self._reader.view
        try:
            contents = self._reader.read()
            kept = Kept(cluster, contents, lambda: doomed_nodes(cluster, view), self._spared, self._earlier)
        except TeardownError:
            view.clear()  # A watch that has failed stays so.
            raise
        self._earlier = kept.memory
        if self._follows:
            view.follow()
        return kept

"""Turns `kubectl delete` of a record into the event that starts its teardown. What it misses, `sweep` finds."""

import time
from collections.abc import Callable
from typing import Any

from kube_teardown.clusters import due, kubermatic, managed, notes
from kube_teardown.clusters.managed import ManagedCluster, ManagedRecord
from kube_teardown.clusters.record import Record
from kube_teardown.clusters.target import Target
from kube_teardown.errors import RefusedError, StoppedError, TeardownError
from kube_teardown.flows import events
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View

QUIET_SECONDS = 1.5
"""Deletions that follow one another more closely are judged together."""
DISCOVERY_SECONDS = 10
RETRY_SECONDS = 5
_WATCHED: list[tuple[Kind[Any], str]] = [(kind, due.OPTED_IN) for kind in kubermatic.KINDS]
_WATCHED.append((managed.MANAGED_CLUSTERS, ""))


class Watcher:
    def __init__(self, api: Api, max_clusters: int, say: Callable[[str], None]):
        self._api, self._max_clusters, self._say = api, max_clusters, say
        self._known: set[str] = set()
        self._judged: set[str] = set()

    def run(self) -> None:
        """Until the Api's brake is pulled."""
        pause, said = 0, ""
        while True:
            try:
                self._api.brake.sleep(pause)
                with View() as view:
                    self._follow(view)
                pause, said = 0, ""
            except StoppedError:
                return
            except TeardownError as error:
                if str(error) != said:
                    self._say(f"cannot watch the records, and keeps trying: {error}")
                pause, said = RETRY_SECONDS, str(error)

    def _follow(self, view: View) -> None:
        """Returns when other kinds are served than at first."""
        served, discovered = self._served(), time.monotonic()
        pending: set[str] = set()
        grew = 0.0
        while True:
            self._api.brake.check()
            objects = [obj for kind, labels in _WATCHED for obj in view.list(self._api, kind, labels=labels)]
            self._adopt(objects)
            deleted = {obj.uid for obj in objects if obj.terminating}
            self._judged &= deleted
            if deleted - self._judged - pending:
                grew = time.monotonic()
            pending = deleted - self._judged
            if pending and time.monotonic() - grew >= QUIET_SECONDS:
                self._judge(pending)
                self._judged |= pending
            if time.monotonic() - discovered > DISCOVERY_SECONDS:
                if self._served() != served:
                    return
                discovered = time.monotonic()
            view.wait(0.25)

    def _served(self) -> list[str | None]:
        return [self._api.version(kind) for kind, _ in _WATCHED]

    def _adopt(self, objects: list[Object]) -> None:
        new, self._known = [obj for obj in objects if obj.uid not in self._known], {obj.uid for obj in objects}
        for obj in (obj for obj in new if isinstance(obj, ManagedCluster)):
            record = ManagedRecord(Target("managed", obj.name), self._api, obj)
            try:
                due.adopt(record)
            except TeardownError as error:
                self._say(f"{record.target} has no finalizers yet: {error}")

    def _judge(self, uids: set[str]) -> None:
        """Once for each deletion, so that releasing the records of a refused prune does not start the last few."""
        records = due.candidates(self._api)
        counted = due.counted(records)
        # A record with our format annotation was deleted by a run.
        asked = [r for r in records if r.obj.uid in uids and notes.FORMAT not in r.obj.annotations]
        for record in (record for record in asked if str(record.target) not in counted):
            self._say(f"{record.target} was deleted, and is left alone: {_why_not(record)}")
        if not (asked := [record for record in asked if str(record.target) in counted]):
            return
        try:
            due.refuse_if_uninstalling(self._api)
            due.refuse_if_too_many(counted, self._max_clusters)
        except RefusedError as error:
            self._say(f"refused: {error}")
            events.refused(str(error))
            return
        for record in asked:
            self._say(f"{record.target} was deleted: asking for its teardown")
            events.delete_requested(record)


def _why_not(record: Record[Any]) -> str:
    try:
        record.guard()
        due.why_due(record)
    except TeardownError as error:
        return str(error)
    return "it has none of our finalizers"

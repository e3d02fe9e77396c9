"""Turns `kubectl delete` of a record into the event that starts its teardown. What it misses, `sweep` finds."""

import time
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

from kube_teardown.call_threads import spawn
from kube_teardown.errors import RefusedError, StoppedError, TeardownError
from kube_teardown.flows.hosting.messenger import Messenger
from kube_teardown.flows.hosting.outage import Outage
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.targets import due, formats, lookup, managed
from kube_teardown.targets.managed import ManagedCluster
from kube_teardown.targets.stored_record import StoredRecord

QUIET_SECONDS = 1.5
"""Deletions that follow one another more closely are judged together."""
DISCOVERY_SECONDS = 10
RETRY_SECONDS = 5


class Watcher:
    def __init__(self, api: Api, max_clusters: int, say: Callable[[str], None]):
        self._api, self._max_clusters, self._say = api, max_clusters, say
        self._watched = [pair for each in lookup.target_types() for pair in each.record_kinds.items()]
        self._known: set[str] = set()
        self._judged: set[str] = set()

    def run(self, outage: Outage | None = None) -> None:
        """Watches until the Api's context is stopped."""
        messenger = Messenger(outage or Outage(self._say), self._say)
        spawn(partial(copy_context().run, messenger.run, self._api.ctx), "messenger")
        pause, said = 0, ""
        while True:
            try:
                self._api.ctx.sleep(pause)
                with View() as view:
                    self._follow(view, messenger)
                pause, said = 0, ""
            except StoppedError:
                return
            except TeardownError as error:
                if str(error) != said:
                    self._say(f"cannot watch the records, and keeps trying: {error}")
                pause, said = RETRY_SECONDS, str(error)

    def _follow(self, view: View, messenger: Messenger) -> None:
        """Returns when other kinds are served than at first."""
        served, discovered = self._served(), time.monotonic()
        pending: set[str] = set()
        grew = 0.0
        while True:
            self._api.ctx.check()
            objects = [obj for kind, labels in self._watched for obj in view.list(self._api, kind, labels=labels)]
            self._adopt(objects)
            deleted = {obj.uid for obj in objects if obj.terminating}
            self._judged &= deleted
            messenger.keep_only({obj.uid for obj in objects if not formats.was_begun(obj.annotations)} & deleted)
            if deleted - self._judged - pending:
                grew = time.monotonic()
            pending = deleted - self._judged
            if pending and time.monotonic() - grew >= QUIET_SECONDS:
                self._judge(pending, messenger)
                self._judged |= pending
            if time.monotonic() - discovered > DISCOVERY_SECONDS:
                if self._served() != served:
                    return
                discovered = time.monotonic()
            view.wait(0.25)

    def _served(self) -> list[str | None]:
        return [self._api.version(kind) for kind, _ in self._watched]

    def _adopt(self, objects: list[Object]) -> None:
        new, self._known = [obj for obj in objects if obj.uid not in self._known], {obj.uid for obj in objects}
        for obj in (obj for obj in new if isinstance(obj, ManagedCluster)):
            record = managed.record_of(self._api, obj)
            try:
                due.adopt(record)
            except TeardownError as error:
                self._say(f"{record.target} has no finalizers yet: {error}")

    def _judge(self, uids: set[str], messenger: Messenger) -> None:
        """Asks for the teardowns, or refuses them all. Each deletion is judged once, so that a refusal stands."""
        records = due.candidates(self._api)
        counted = due.counted(records)
        # One that a run has begun on was deleted by that run.
        asked = [r for r in records if r.obj.uid in uids and not formats.was_begun(r.annotations)]
        for record in (record for record in asked if str(record.target) not in counted):
            self._say(f"{record.target} was deleted, and is left alone: {_why_not(record)}")
        if not (asked := [record for record in asked if str(record.target) in counted]):
            return
        try:
            due.refuse_if_uninstalling(self._api)
            due.refuse_if_too_many(counted, self._max_clusters)
        except RefusedError as error:
            self._say(f"refused: {error}")
            messenger.refused(str(error))
            return
        for record in asked:
            self._say(f"{record.target} was deleted: asking for its teardown")
            messenger.request(record)


def _why_not(record: StoredRecord[Any]) -> str:
    try:
        record.guard()
        due.why_due(record)
    except TeardownError as error:
        return str(error)
    return "it has none of our finalizers"

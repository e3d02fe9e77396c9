"""One account of a teardown, however many runs it takes. The record carries it from each run to the next."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, ValidationError

from kube_teardown import text
from kube_teardown.errors import NoAnswerError
from kube_teardown.gate import asker
from kube_teardown.gate.rows import Rows
from kube_teardown.kube.core import SECRET_NAMES
from kube_teardown.kube.errors import ApiError
from kube_teardown.machines.secrets import doomed_owners
from kube_teardown.report import Account, Item, Report, Resource, Via, ids_in
from kube_teardown.tables import order
from kube_teardown.targets import formats
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import ACCOUNT, Notes

MOST_LISTED = 200
"""How many things the account names, of those that went and of those that stay. The rest is counted."""
ROOM_FOR_WHAT_WENT = 600
"""How many bytes of the note are kept free of what stays."""
LONGEST_TEXT = 253
_Name = tuple[str, str, str]
"""Kind, namespace and name."""


class _Step(BaseModel):
    """What the note holds of one step. Tuples are shorter than objects, so more of them fit."""

    gone: dict[str, int] = {}
    went: list[_Name] = []
    going: dict[str, int] = {}
    awaited: list[_Name] = []
    kept: dict[str, list[tuple[str, str, str, str, bool]]] = {}
    """By the reason: kind, namespace, name, external id, and whether it is left over."""
    more_kept: int = 0
    unseen: bool = False
    """Whether it was passed without a look."""


class _Note(BaseModel):
    started_at: datetime | None = None
    actor: str = ""
    via: Via = ""
    reason: str = ""
    steps: dict[str, _Step] = {}

    @property
    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def fits(self, spare: int = 0) -> bool:
        return len(self.text.encode()) + spare < ACCOUNT.limit


class Accountant:
    def __init__(self, cluster: Cluster, report: Report, rows: Callable[[], Mapping[str, Rows]]):
        """`rows` gives each step's rows, by the step's name. Nothing is read or written before `open`."""
        self._cluster, self._record, self._report, self._rows = cluster, cluster.record, report, rows
        self._earlier: _Note | None = None
        self._is_open = self._has_begun = False
        self._unseen: set[str] = set()
        self._staying: list[Item] = []
        self._writing = threading.Lock()

    def open(self) -> None:
        """Reads what earlier runs have done. A note on a record that is not being deleted came with a copy of it."""
        self._is_open, report = True, self._report
        if not self._record.is_being_deleted or self._has_begun:
            return
        self._earlier = earlier = self._read()
        report.reason = report.reason or earlier.reason
        if report.via in ("sweep", "event"):  # Such a run only carries on what someone asked for.
            report.actor = earlier.actor
        self._mark_finished_steps(earlier)
        self.add_up()

    def _read(self) -> _Note:
        with suppress(ValidationError):
            return _Note.model_validate_json(self._record.annotations.get(ACCOUNT.key, ""))
        stored, was_begun = self._cluster.stored, formats.was_begun(self._record.annotations)
        deleted_at = stored.obj.metadata.deletion_timestamp if stored else None
        return _Note(started_at=deleted_at, via="" if was_begun else "record-deleted")

    def _mark_finished_steps(self, earlier: _Note) -> None:
        record = self._record
        never = {*record.missed_steps(), *record.steps_without_finalizer(), *record.overtaken_steps()}
        never |= {name for name, step in earlier.steps.items() if step.unseen}
        over = {name for name in order.with_finalizer() if not record.is_pending(name)}
        # The fence has no finalizer. It was put up if a step behind it has run inside the cluster.
        if (over - never).intersection(order.needing_workload()):
            over |= set(order.before(order.with_finalizer()[0])[1:])
        for step in self._report.steps:
            if step.name in over:
                step.state, step.done_earlier = "skipped", step.name not in never

    def begin(self) -> Notes:
        """The note for the run's first write. Until it held the lock, another run may have added to the last one."""
        if not self._is_open:
            return {}
        self.open()
        report = self._report
        if not self._cluster.stored:
            asker.name(report, self._cluster.cloud_identity)
        first = self._earlier or _Note(started_at=report.started_at, actor=report.actor[:LONGEST_TEXT], via=report.via)
        first.reason = first.reason or text.line(report.reason)[: text.LONGEST_REASON]
        self._earlier, self._has_begun = first, True
        self.add_up()
        return {ACCOUNT: [self._note().text]}

    def passed_unseen(self, step: str) -> None:
        self._unseen.add(step)

    def write(self) -> None:
        """Notes how far the teardown has come, if that is news. A teardown never waits for its account."""
        if self._has_begun:
            with self._writing, suppress(ApiError, NoAnswerError):
                self._record.note({ACCOUNT: [self._note().text]})

    def look_at_the_kubeconfig(self) -> None:
        """No step deletes its Secret, so it would be in no report."""
        cluster, ref = self._cluster, self._cluster.spec.kubeconfig_secret_ref
        with suppress(ApiError, NoAnswerError):
            secret = ref and cluster.management.hurried().get(SECRET_NAMES, ref.name, ref.namespace)
            if secret and not secret.terminating and not doomed_owners(cluster, secret):
                reason = "it holds the cluster's kubeconfig, and is left to whoever made it"
                self._staying = [Item(kind="Secret", namespace=secret.namespace, name=secret.name, reason=reason)]

    def add_up(self) -> None:
        """Puts the whole account into the report."""
        if first := self._earlier:
            gone, went = self._gone()
            now = Counter(step for step, _ in self._gone_now())
            for step in self._report.steps:
                step.gone_earlier = max(0, gone[step.name].total() - now[step.name])
            kept, more = self._kept()
            kept = _once([*kept, *self._staying])
            self._report.teardown = Account(
                **first.model_dump(exclude={"steps"}),
                uid=(self._cluster.stored and self._cluster.uid) or "",
                gone=sum(gone.values(), Counter()),
                went=went[:MOST_LISTED],
                kept=kept[:MOST_LISTED],
                more_kept=more.total() + len(kept[MOST_LISTED:]),
            )

    @property
    def _steps(self) -> Mapping[str, _Step]:
        return self._earlier.steps if self._earlier else {}

    def _gone_now(self) -> list[tuple[str, Resource]]:
        """What this run saw go, with its step. The record itself is not part of the cluster."""
        own = self._cluster.stored and self._cluster.stored.obj.uid
        seen = ((step, each) for step, rows in self._rows().items() for each in rows.gone)
        return list({str(each): (step, each) for step, each in seen if not own or each.uid != own}.values())

    def _going_now(self) -> dict[str, list[Resource]]:
        """What is still to go, for each step that this run has looked at."""
        own = self._cluster.stored and self._cluster.stored.obj.uid
        looked = {step: rows for step, rows in self._rows().items() if rows.has_looked}
        return {step: [each for each in rows.going if not own or each.uid != own] for step, rows in looked.items()}

    def _gone(self) -> tuple[dict[str, Counter[str]], list[Item]]:
        """Each step's counts by kind, and the names that are known."""
        counts, names, looked = defaultdict[str, Counter[str]](Counter), [], self._going_now()
        for step, noted in self._steps.items():
            counts[step].update(noted.gone)
            names += _items(step, noted.went)
            if step in looked:  # What was going, and is not seen again, went between the runs.
                awaited = {str(each): each for each in _items(step, noted.awaited)}
                standing = ((str(obj), obj.type.name) for obj in self._rows()[step].standing)
                # Pods are the last to be named, so any that stands may be one of those that were only counted.
                there = {title: kind for title, kind in standing if title in awaited or kind == "Pod"}
                there |= {str(each): each.kind for each in list(self._report.step(step).resources)}
                vanished = [each for title, each in awaited.items() if title not in there]
                unnamed = Counter(noted.going) - Counter(there.values())
                counts[step].update(unnamed | Counter(each.kind for each in vanished))
                names += vanished
        now = self._gone_now()
        for step, resource in now:
            counts[step][resource.kind] += 1
        return counts, _once([*names, *(Item.of(step, each, reason="") for step, each in now[:MOST_LISTED])])

    def _going(self) -> tuple[dict[str, Counter[str]], list[Item]]:
        """The same for what is still to go."""
        now = self._going_now()
        earlier = {step: noted for step, noted in self._steps.items() if step not in now}
        counts = {step: Counter(noted.going) for step, noted in earlier.items()}
        counts |= {step: Counter(each.kind for each in found) for step, found in now.items()}
        names = [each for step, noted in earlier.items() for each in _items(step, noted.awaited)]
        return counts, names + [Item.of(step, each) for step, found in now.items() for each in found[:MOST_LISTED]]

    def _kept(self) -> tuple[list[Item], Counter[str]]:
        """What stays, and how much more of each step has no name. A step that has looked again knows better."""
        rows = self._rows()
        seen = [(step.name, each) for step in self._report.steps for each in list(step.resources)]
        now = [Item.of(step, each) for step, each in seen if each.action == "keep"]
        names = {str(each) for _, each in seen}
        deleted = {id for _, each in self._gone_now() for id in ids_in(each.external_id)}
        unlooked = {name: step for name, step in self._steps.items() if name in rows and not rows[name].has_looked}
        earlier = [
            Item(
                kind=k, namespace=space, name=name, external_id=id, left_over=left, step=step, reason=why, earlier=True
            )
            for step, noted in unlooked.items()
            for why, things in noted.kept.items()
            for k, space, name, id, left in things
        ]
        stays = [each for each in earlier if str(each) not in names and deleted.isdisjoint(ids_in(each.external_id))]
        return _once([*stays, *now]), Counter({name: step.more_kept for name, step in unlooked.items()})

    def _note(self) -> _Note:
        """The counts, and then as many names as fit. What stays comes first, since it may bill."""
        assert self._earlier
        (gone, went), (going, awaited), (kept, more) = self._gone(), self._going(), self._kept()
        more.update(each.step for each in kept)
        unseen = self._unseen | {name for name, step in self._steps.items() if step.unseen}
        steps = {
            name: _Step(gone=gone[name], going=going.get(name, {}), more_kept=more[name], unseen=name in unseen)
            for name in order.names()
            if gone[name] or going.get(name) or more[name] or name in unseen
        }
        note = self._earlier.model_copy(update={"steps": steps})
        while steps and not note.fits():
            steps.popitem()
        for each in _fairly(kept, steps):
            step, why = steps[each.step], each.reason.replace(f" (disk {each.external_id})", "")[:LONGEST_TEXT]
            before, thing = step.kept, (each.kind, each.namespace, each.name, each.external_id, each.left_over)
            step.kept = before | {why: [*before.get(why, ()), thing]}
            if not note.fits(ROOM_FOR_WHAT_WENT):
                step.kept = before
                break
            step.more_kept -= 1
        has_gone = set(map(str, went))
        for each in _fairly([*went, *awaited], steps):
            names = steps[each.step].went if str(each) in has_gone else steps[each.step].awaited
            names.append((each.kind, each.namespace, each.name))
            if not note.fits():
                names.pop()
                break
        return note


def _items(step: str, names: Iterable[_Name]) -> list[Item]:
    return [Item(kind=kind, namespace=space, name=name, step=step, earlier=True) for kind, space, name in names]


def _once(items: Iterable[Item]) -> list[Item]:
    return list({str(each): each for each in items}.values())


def _fairly(items: Iterable[Item], steps: Collection[str]) -> list[Item]:
    """Those of these steps, with the first of each kind before the second of any, and pods last."""
    turns: Counter[str] = Counter()

    def turn(item: Item) -> tuple[bool, int]:
        turns[item.kind] += 1
        return item.kind == "Pod", turns[item.kind]

    return sorted((each for each in items if each.step in steps), key=turn)

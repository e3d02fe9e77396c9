"""The guards, all before the first write; then the write that begins a teardown."""

from collections.abc import Callable, Iterator
from functools import partial

from kube_teardown.errors import BadInputError, BlockedError, LostError, NoAnswerError, NoSuchTargetError, RefusedError
from kube_teardown.gate.permissions import refuse_unless_permitted
from kube_teardown.gate.rehearsal import Rehearsal
from kube_teardown.gate.step import OpeningStep
from kube_teardown.gate.turn import refuse_out_of_turn
from kube_teardown.kube.access import Need
from kube_teardown.kube.core import NODES, SECRET_NAMES
from kube_teardown.kube.errors import AdmissionError, ApiError, ForbiddenError
from kube_teardown.kube.objects import Object
from kube_teardown.machines.lookup import system_class
from kube_teardown.machines.secrets import doomed_owners
from kube_teardown.steps.verify import too_late
from kube_teardown.tables import order
from kube_teardown.targets import control_plane, formats, notes, siblings, signs
from kube_teardown.targets.cluster import identity
from kube_teardown.targets.notes import Notes
from kube_teardown.targets.signs import refuse_if_protected, refuse_if_signed


class Preflight(OpeningStep):
    has_findings = False

    @property
    def is_pending(self) -> bool:
        return True

    def prepare(self) -> None:
        cluster, rehearsal = self.cluster, Rehearsal(self)
        try:
            found = self.check_all(rehearsal.read_signs)
        except ForbiddenError:
            self._check_permissions()  # Names them all, rather than this one.
            raise
        self._check_permissions()
        self.warn()
        with self.record.supposing():
            self.record.remember(found)
            rehearsal.run()
        if self.ctx.silent:  # The time-out cut a call off, and a guard may have taken that for a server that is gone.
            raise NoAnswerError(min(self.ctx.silent))
        cluster.lock.acquire(self.say)
        unlocked = cluster.lock.extend(cluster.uids, cluster.workload if cluster.uses_workload else None, self.say)
        if cluster.lock.has_changed_hands():
            self.record.refresh()
            if not self.record.gone:
                self.prepare()
                return
        cluster.once_locked()
        unchecked = {*found[notes.NOT_CHECKED], *unlocked, *rehearsal.unchecked, *cluster.not_permitted}
        at_risk = self.keeper.to_note
        begin = partial(self._begin, {**found, **at_risk, notes.NOT_CHECKED: unchecked})
        # A denied safeguard should leave the record as it was. But one may cut the way to a sign, which is noted first.
        for write in (begin, rehearsal.make_safe) if any(at_risk.values()) else (rehearsal.make_safe, begin):
            write()

    def check_all(self, first_look: Callable[[], object] = lambda: None) -> Notes:
        self.record.guard()
        self._check_options()
        kept = self.cluster.kept_steps
        late = set(filter(self._has_run_unkept, kept))
        found = [{notes.KEPT_STEPS: kept, notes.NOT_CHECKED: self._forfeited(), notes.BEGUN_STEPS: late}, self.guard()]
        found.append({notes.KEPT_STEPS: self.ask_siblings()})
        found.append({notes.OPT_INS: [notes.EXTERNAL] if self.cluster.options.delete_external_resources else []})
        found.append(self._keeping_the_control_plane())
        self.steps.binding.check_reach(self.report)
        found.append(self.steps.binding.to_note())
        first_to_delete = order.with_finalizer()[0]
        for step in self.steps.after(self):
            if step.name == first_to_delete:
                first_look()
            found.append(step.guard() if step.is_pending else {})
        for name in sorted(self.cluster.kept_steps):
            if self.record.has_begun(name) or name in late:
                self.remark(too_late(name))
        return notes.merged(found)

    def _keeping_the_control_plane(self) -> Notes:
        cluster, spec = self.cluster, self.cluster.spec
        if not cluster.keeps_control_plane or cluster.is_dead:
            return {}
        has_others = spec.machines and not system_class(spec.machines.type).is_add_on
        if has_others or self.record.takes_control_plane or (spec.control_plane and not spec.service):
            raise RefusedError(
                f"--keep-control-plane cannot be obeyed for {cluster.target}, whose machines or control plane its "
                "record says to delete; `teardown delete context/NAME` only empties a cluster"
            )
        if spec.service and self.record.is_deleting_nodes and not self.record.noted(notes.KEPT_CONTROL_PLANE):
            self.remark("--keep-control-plane comes too late for the node groups that have been deleted")
        return {notes.KEPT_CONTROL_PLANE: ["true"], **formats.needing(notes.KEPT_CONTROL_PLANE)}

    def ask_siblings(self) -> set[str]:
        """Refuses for another record's protection, and returns the steps that it keeps."""
        kept = siblings.guard(self.cluster)
        for step in sorted(kept - self.cluster.kept_steps):
            self.remark(f"another record of this cluster keeps {step}")
        self.record.remember({notes.KEPT_STEPS: kept})
        return kept

    def _has_run_unkept(self, step: str) -> bool:
        """Whether an older release finished the step without keeping it. It noted neither beginning nor end."""
        record = self.record
        is_over = formats.was_begun(record.annotations) and not record.is_pending(step)
        return is_over and not record.keeps(step) and step not in record.noted(notes.FINISHED_STEPS)

    def _forfeited(self) -> list[str]:
        """Names the steps that lack a finalizer, since none can be added to a record that is being deleted."""
        lacking = self.record.steps_without_finalizer()
        if len(lacking) == len(order.with_finalizer()):
            raise RefusedError(
                f"{self.record} was deleted without our finalizers, so no step could run; "
                "once it has gone, register it again"
            )
        return [f"{', '.join(lacking)}: the record was deleted without their finalizers"] if lacking else []

    def _check_options(self) -> None:
        options = self.cluster.options
        if ours := set(options.remove_finalizers) & self.record.step_finalizers:
            raise BadInputError(f"{min(ours)} is a step's own finalizer, and comes off when that step is done")
        if options.step:
            if not self.record.is_being_deleted:
                raise RefusedError(f"--step is for a teardown that has begun, and {self.record} is not being deleted")
            if (chosen := self.steps.by_name[options.step]).is_pending:
                refuse_out_of_turn(chosen)

    def guard(self) -> Notes:
        if ref := self.cluster.spec.kubeconfig_secret_ref:
            with self.cluster.if_permitted("protect on the kubeconfig's Secret", "get", SECRET_NAMES):
                if self.record.needs_workload and (
                    secret := self.cluster.management.get(SECRET_NAMES, ref.name, ref.namespace)
                ):
                    self._obey_signs_on(secret)
        if self.cluster.options.workload_gone:
            return self._confirm_gone()
        if not self.cluster.uses_workload:
            return {}
        try:
            system = identity(self.cluster.workload)
        except LostError:
            for each in control_plane.of(self.cluster):
                each.explain_loss()
            raise
        refuse_if_signed(system)
        is_apart = self.cluster.has_management and not self.record.in_workload
        if is_apart and self.cluster.is_its_own_management(system.uid):
            raise RefusedError(f"the kubeconfig of {self.record} leads to the management cluster itself")
        return {notes.WORKLOAD_UID: [system.uid]}

    def _obey_signs_on(self, kubeconfig: Object) -> None:
        """Refuses to keep the kubeconfig's Secret if it goes with its cluster: its maker would undo our safeguard."""
        refuse_if_protected(kubeconfig)
        goes = self.record.takes_control_plane or doomed_owners(self.cluster, kubeconfig)
        if goes and (sign := signs.keep_sign(kubeconfig)):
            raise RefusedError(f"{kubeconfig} has {sign}, but it goes with its cluster; copy it, and remove that sign")

    def _confirm_gone(self) -> Notes:
        if not self.record.needs_workload:
            return {}
        try:
            identity(self.cluster.workload)
        except (BlockedError, BadInputError, ApiError) as error:
            if isinstance(error, ApiError) and self.cluster.is_management(error.host):
                raise
            if isinstance(error, LostError):
                return {notes.NOT_CHECKED: ["--workload-gone: nothing inside the cluster was looked at"]}
            ref = None if self.cluster.spec.host else self.cluster.spec.kubeconfig_secret_ref
            way_out = f". If it is, delete the Secret {ref} and run again" if ref else ""
            raise RefusedError(
                f"--workload-gone was given, but this does not show that the cluster is gone: {error}{way_out}"
            ) from None
        raise RefusedError("--workload-gone was given, but the cluster's API server answers; run without it")

    def warn(self) -> None:
        if self.cluster.uses_workload:
            pages = self.cluster.workload.pages(NODES)
            if not any(node.status.ready for nodes, _ in pages for node in nodes):
                self.remark("no Node is Ready, so no controller inside the cluster can clean up; start one")

    def needs(self) -> Iterator[Need]:
        yield from self.record.needs()
        yield from self.cluster.lock.needs()
        if self.cluster.uses_workload:
            yield Need(self.cluster.workload, NODES, "list")

    def _check_permissions(self) -> None:
        chosen = self.cluster.options.step
        gated = order.with_finalizer()
        try:
            refuse_unless_permitted([s for s in self.steps if s.name not in gated or chosen in (None, s.name)])
        except AdmissionError:  # Webhooks see access reviews too, and this one may have ended with the nodes.
            if not (self.cluster.stored and self.cluster.stored.is_about_to_go):
                raise

    def _begin(self, found: Notes) -> None:
        self.record.refresh()
        if self.record.gone:
            raise NoSuchTargetError(f"{self.cluster.target} does not exist any more")
        self.record.begin({**found, **self.steps.account.begin()})

"""The guards, all before the first write; then the write that begins a teardown."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from kube_teardown.clusters import notes, siblings
from kube_teardown.clusters.cluster import identity
from kube_teardown.clusters.notes import Note, Notes
from kube_teardown.clusters.record import GATED_STEPS, refuse_if_protected, refuse_if_signed
from kube_teardown.errors import BadInputError, BlockedError, LostError, NoSuchTargetError, RefusedError
from kube_teardown.kube import access, lease
from kube_teardown.kube.access import Need
from kube_teardown.kube.core import NODES, SECRET_NAMES
from kube_teardown.kube.errors import ApiError
from kube_teardown.kube.objects import Object
from kube_teardown.machines.secrecy import doomed_owners
from kube_teardown.tasks.step import Step, refuse_out_of_turn
from kube_teardown.tasks.verify import too_late


class Preflight(Step):
    name = "preflight"

    @property
    def owed(self) -> bool:
        return True

    def check(self, steps: Iterable[Step], first_look: Callable[[], object] = lambda: None) -> Notes:
        """Every guard. Only reads, so `plan` runs it too. Returns what the record must note.

        `first_look` is called once the workload is known to be the right one.
        """
        self.record.guard()
        self._check_options(steps := list(steps))
        found: dict[Note, set[str]] = defaultdict(set)
        found[notes.KEPT_STEPS] = self.cluster.kept_steps
        found[notes.NOT_CHECKED] = set(self._forfeited())
        found[notes.BEGUN_STEPS] = set(filter(self._has_run_unkept, self.cluster.kept_steps))
        for step in steps:
            for note, members in step.guard().items() if step.owed else ():
                found[note] |= set(members)
            if step is self:
                found[notes.KEPT_STEPS] |= self.ask_siblings()
            elif step.name == "fence":  # The last that may add a choice to keep.
                first_look()
        for name in sorted(self.cluster.kept_steps):
            if self.record.has_begun(name) or name in found[notes.BEGUN_STEPS]:
                self.remark(too_late(name))
        return found

    def ask_siblings(self) -> set[str]:
        """Refuses for another record's protection, and returns the steps that it keeps."""
        kept = siblings.guard(self.cluster)
        for step in sorted(kept - self.cluster.kept_steps):
            self.remark(f"another record of this cluster keeps {step}")
        self.record.remember({notes.KEPT_STEPS: kept})
        return kept

    def _has_run_unkept(self, step: str) -> bool:
        """For a step that an older release finished, which noted neither its beginning nor its end."""
        record = self.record
        is_over = notes.FORMAT in record.obj.annotations and not record.owes(step)
        return is_over and not record.keeps(step) and step not in record.noted(notes.FINISHED_STEPS)

    def _forfeited(self) -> list[str]:
        """No finalizer can be added to a record that is being deleted, and a step that has none is skipped."""
        lacking = self.record.steps_without_finalizer()
        if len(lacking) == len(GATED_STEPS):
            raise RefusedError(
                f"{self.record.obj} was deleted without our finalizers, so no step could run; "
                "once it has gone, register it again"
            )
        return [f"{', '.join(lacking)}: the record was deleted without their finalizers"] if lacking else []

    def _check_options(self, steps: list[Step]) -> None:
        options = self.cluster.options
        if ours := set(options.remove_finalizers) & set(map(self.record.finalizer, GATED_STEPS)):
            raise BadInputError(f"{min(ours)} is a step's own finalizer, and comes off when that step is done")
        if options.step:
            if not self.record.obj.terminating:
                raise RefusedError(
                    f"--step is for a teardown that has begun, and {self.record.obj} is not being deleted"
                )
            if (chosen := next(step for step in steps if step.name == options.step)).owed:
                refuse_out_of_turn(chosen)

    def guard(self) -> Notes:
        if ref := self.cluster.spec.kubeconfig_secret_ref:
            with self.cluster.if_permitted("protect on the kubeconfig's Secret", "get", SECRET_NAMES):
                if self.record.needs_workload and (
                    secret := self.record.api.get(SECRET_NAMES, ref.name, ref.namespace)
                ):
                    self._obey_signs_on(secret)
        if self.cluster.options.workload_gone:
            return self._confirm_gone()
        if not self.record.needs_workload:
            return {}
        system = identity(self.cluster.workload)
        refuse_if_signed(system)
        if not self.record.in_workload and system.uid == identity(self.cluster.management).uid:
            raise RefusedError(f"the kubeconfig of {self.record.obj} leads to the management cluster itself")
        return {notes.WORKLOAD_UID: [system.uid]}

    def _obey_signs_on(self, kubeconfig: Object) -> None:
        """We never delete it, but whoever made it for the cluster does, and would put an owner reference back."""
        refuse_if_protected(kubeconfig)
        goes = self.record.takes_control_plane or doomed_owners(self.record, kubeconfig)
        if goes and (sign := notes.keep_sign(kubeconfig)):
            raise RefusedError(f"{kubeconfig} has {sign}, but it goes with its cluster; copy it, and remove that sign")

    def _confirm_gone(self) -> Notes:
        if not self.record.needs_workload:
            return {}
        try:
            identity(self.cluster.workload)
        except (BlockedError, BadInputError, ApiError) as error:
            if isinstance(error, ApiError) and error.host == self.cluster.management.transport.host:
                raise
            if isinstance(error, LostError):
                return {notes.NOT_CHECKED: ["--workload-gone: nothing inside the cluster was looked at"]}
            raise RefusedError(
                f"--workload-gone was given, but this does not show that the cluster is gone: {error}. "
                f"If it is, delete the Secret {self.cluster.spec.kubeconfig_secret_ref} and run again"
            ) from None
        raise RefusedError("--workload-gone was given, but the cluster's API server answers; run without it")

    def look_at_nodes(self) -> None:
        if self.cluster.uses_workload:
            pages = self.cluster.workload.pages(NODES)
            if not any(node.status.ready for nodes, _ in pages for node in nodes):
                self.remark("no Node is Ready, so no controller inside the cluster can clean up; start one")

    def needs(self) -> Iterator[Need]:
        yield from self.record.needs()
        yield Need(self.record.api, lease.LEASES, "get list watch create patch delete", lease.NAMESPACE)
        if self.cluster.uses_workload:
            yield Need(self.cluster.workload, NODES, "list")

    def check_permissions(self, steps: Iterable[Step]) -> None:
        chosen = self.cluster.options.step
        steps = [
            s
            for s in steps
            if s.owed and s.reachable and (s.name in ("preflight", "fence") or chosen in (None, s.name))
        ]
        denied: dict[str, list[str]] = defaultdict(list)
        for need, verb in access.missing(need for step in steps for need in step.needs()):
            what = "/".join(filter(None, (need.kind.resource, need.subresource)))
            where = f" in {need.namespace}" if need.namespace else ""
            side = "management" if need.api is self.record.api and not self.record.in_workload else "workload"
            if verb not in (verbs := denied[f"{what}{where} ({side} cluster)"]):
                verbs.append(verb)
        if denied:
            listed = "; ".join(f"{', '.join(verbs)} {what}" for what, verbs in denied.items())
            raise RefusedError(f"these permissions are missing: {listed}")

    def begin(self, found: Notes) -> None:
        """To be called with the Lease held."""
        self.record.refresh()
        if self.record.gone:
            raise NoSuchTargetError(f"{self.record.target} does not exist any more")
        self.record.begin(found)

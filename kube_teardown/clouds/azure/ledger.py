"""The resources of one look as the shared policy and order see them, each with the policy's verdict."""

from typing import Any

from kube_teardown.clouds import policy
from kube_teardown.clouds.azure import ids, sparing
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.clouds.keep_tag import PLAIN_KEEP_TAG
from kube_teardown.clouds.policy import Verdict
from kube_teardown.clouds.resources import CloudResource, Ownership, Role
from kube_teardown.clouds.scope import Scope

NAME = "\0this cluster"
"""No tag can equal it, since no name selects a cluster in Azure."""


class Ledger:
    def __init__(self, survey: Survey):
        self.survey, self.scope = survey, _scope(survey)
        self.sources: dict[str, Resource] = {}
        self.resources: dict[str, CloudResource] = {}
        self.verdicts: dict[str, Verdict] = {}

    def add(self, source: Resource, role: Role, ownership: Ownership | None, id: str = "", **fields: Any) -> str:
        """Without `ownership` it is a stranger: not reported, but what it uses stays. `fields` are CloudResource's."""
        id, clusters = id or source.id, frozenset([NAME] if ownership else [])
        self.sources[id] = source
        resource = self.resources[id] = CloudResource(
            source.kind.name, id, role, tags=source.tags, clusters=clusters, going=source.is_going, **fields
        )
        if ownership and (verdict := policy.decide(resource, ownership, self.scope)):
            self.verdicts[id] = verdict
        return id

    def goes(self, id: str) -> bool:
        return id in self.verdicts and self.verdicts[id].action != "keep"

    def keep(self, id: str, reason: str, left_over: bool = False) -> None:
        self.verdicts[id] = Verdict("keep", reason, left_over=left_over)

    def settle(self) -> None:
        """Keeps what is used by something that stays, however long the chain. The order looks only one link ahead."""
        queue = [id for id in self.resources if not self.goes(id)]
        while queue:
            user = self.resources[queue.pop()]
            verdict = self.verdicts.get(user.id)
            for id in () if user.going else filter(self.goes, user.uses):
                whose = "stays" if verdict else "is not the cluster's"
                self.keep(id, f"it is used by {user}, which {whose}", bool(verdict and verdict.left_over))
                queue.append(id)


def _scope(survey: Survey) -> Scope:
    evidence = survey.evidence
    kept = policy.kept_load_balancers([*evidence.kept_load_balancers, *sparing.services(survey)], ())
    workers = frozenset(survey.machines if evidence.is_hosted else ())
    machines, last = ids.machines(evidence.machines), ids.machines(evidence.ending_with_control_plane) | workers
    chosen_disks = ids.disks(evidence.kept_disks - evidence.retained_disks)  # Two volumes may spell one differently.
    return Scope(
        NAME,
        cloud="Azure",
        keep_key=PLAIN_KEEP_TAG,
        machines=machines,
        control_plane=ids.machines(evidence.control_plane),
        is_hosted=evidence.is_hosted,
        hosted_workers=workers,
        host_takes_disks=evidence.is_hosted and evidence.is_unseen and not evidence.host_is_gone,
        ending=last | machines if evidence.nodes_are_pending else last,
        ending_with_control_plane=last,
        nodes_stay=evidence.nodes_stay,
        controllers_at_work=evidence.controllers_at_work,
        keep_load_balancers=evidence.keep_load_balancers,
        kept_load_balancers=kept,
        more_kept_load_balancers=evidence.more_kept_load_balancers,
        doomed_load_balancers=frozenset(entry.lower() for entry in evidence.doomed_load_balancers) - kept,
        keep_volumes=evidence.keep_volumes,
        doomed_disks=ids.disks(evidence.doomed_disks),
        kept_disks=ids.disks(evidence.kept_disks),
        more_kept_disks=evidence.more_kept_disks,
        kept_volume_names=frozenset(name for name in evidence.kept_disks if name.startswith("pvc-")),
        released_disks=ids.disks(evidence.released_disks),
        retained_disks=ids.disks(evidence.retained_disks) - chosen_disks,
        delete_retained=evidence.delete_retained,
        delete_orphan_disks=evidence.delete_orphan_disks,
        is_unseen=evidence.is_unseen,
    )

"""The resources of one look as the shared policy and order see them, each with the policy's verdict."""

from dataclasses import replace
from typing import Any

from kube_teardown.clouds import policy
from kube_teardown.clouds.azure import ids, sparing
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.clouds.policy import Verdict
from kube_teardown.clouds.resources import CloudResource, Ownership, Role
from kube_teardown.clouds.scope import Scope, by_marks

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
    workers = frozenset(survey.machines)
    scope = by_marks(
        NAME, "Azure", evidence, instances=ids.machines, disks=ids.disks, workers=workers, kept_load_balancers=kept
    )
    # A machine that has outlived `nodes` is ended by no one.
    return scope if evidence.nodes_are_pending else replace(scope, ending=scope.ending_with_control_plane)

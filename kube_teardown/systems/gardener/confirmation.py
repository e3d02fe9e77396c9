"""Gardener's deletion confirmation: the one protection that a teardown lifts, and never as one of two approvers."""

from collections.abc import Callable

from pydantic import Field

from kube_teardown.errors import RefusedError, TransientError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import NAMESPACES, LabelSelector
from kube_teardown.kube.errors import ForbiddenError, NotFoundError
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.systems.gardener.shoots import GROUP, Shoot
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import CHECKED_KEEPS

CONFIRMATION = "confirmation.gardener.cloud/deletion"
CONFIRMED_BY = "deletion.gardener.cloud/confirmed-by"
OURS = notes.PREFIX + "confirmed"
"""Marks a confirmation as a teardown's. It holds the value that the confirmation replaced, if there was one."""
_PROJECT_LABEL = "project.gardener.cloud/name"


class _Rule(Model):
    resource: str = ""
    selector: LabelSelector = Field(default_factory=LabelSelector)
    include_service_accounts: bool | None = None


class _Spec(Model):
    namespace: str = ""
    dual_approval_for_deletion: tuple[_Rule, ...] = ()


class Project(Object):
    spec: _Spec = Field(default_factory=_Spec)


class _User(Model):
    username: str = ""


class _ReviewStatus(Model):
    user_info: _User = Field(default_factory=_User)


class _Review(Object):
    status: _ReviewStatus = Field(default_factory=_ReviewStatus)


PROJECTS = Kind("Project", GROUP, "projects", Project, ("v1beta1",), aggregated=True)
_REVIEWS = Kind("SelfSubjectReview", "authentication.k8s.io", "selfsubjectreviews", _Review)


def is_true(value: str | None) -> bool:
    """As Gardener reads an annotation."""
    return value in ("1", "t", "T", "true", "True", "TRUE")


def guard(cluster: Cluster, shoot: Shoot) -> list[str]:
    """Refuses where two people must agree on the deletion, or might. Returns lines for `not_checked`."""
    api = cluster.management
    is_anothers = is_true(shoot.annotations.get(CONFIRMATION)) and OURS not in shoot.annotations
    theirs = f"{shoot.annotations.get(CONFIRMED_BY, 'someone')} has confirmed it" if is_anothers else ""
    if project := _project(api, shoot.namespace):
        if _needs_two(api, project, shoot):
            cause = f"{theirs}, and a teardown is never the second approver" if theirs else "a teardown is only one"
            raise RefusedError(
                f"{project} wants two people to approve the deletion of {shoot} (dualApprovalForDeletion): {cause}. "
                "Empty the cluster with a context/ target, and let those two confirm and delete the Shoot"
            )
        return []
    unknown = f"whether the deletion of {shoot} needs dual approval: its Project could not be read"
    if cluster.options.defer_vetoes and not theirs:  # Our own confirmation can get no delete past that rule.
        return [unknown]
    risk = f"{theirs}, so this could be the second approval" if theirs else "the delete could be denied only at the end"
    way_out = "" if theirs else ", or give --defer-vetoes"
    raise RefusedError(f"cannot tell {unknown}, and {risk}. Allow get on that Project and on its namespace{way_out}")


def confirm_and_delete(api: Api, shoot: Shoot, checked: set[str], check: Callable[[Shoot], object]) -> None:
    """`check` sees the very versions that are confirmed and deleted.

    `checked` are the choices to keep that were just seen to hold. They stay on the Shoot only if the delete follows.
    Another run's confirmation is never used: it may be another user's, who would then be the first of two approvers.
    """

    def confirmed(current: Shoot) -> Body | None:
        check(current)
        if OURS in current.annotations and not current.terminating:
            raise TransientError(f"another run has confirmed the deletion of {shoot} meanwhile")
        before = current.annotations.get(CONFIRMATION, "")
        changes = {} if is_true(before) else {CONFIRMATION: "true", OURS: before}
        changes |= {CHECKED_KEEPS.key: CHECKED_KEEPS.extended({}, checked)} if checked else {}
        return {"metadata": {"annotations": changes}} if changes and not current.terminating else None

    def is_spared(current: Shoot) -> bool:
        check(current)
        if current.annotations.get(CONFIRMED_BY) != approver:
            raise TransientError(f"someone else has changed the confirmation of {shoot} meanwhile")
        return False

    fresh = take_back(api, shoot)
    if (ready := fresh and api.edit(fresh, confirmed)) and not ready.terminating:
        approver = ready.annotations.get(CONFIRMED_BY)
        api.delete_unless(ready, is_spared)


def take_back(api: Api, shoot: Shoot) -> Shoot | None:
    """Undoes a teardown's confirmation of a Shoot that is not being deleted. Returns None if the Shoot is gone."""

    def as_it_was(current: Shoot) -> Body | None:
        return {"metadata": {"annotations": changes}} if (changes := undoing(current)) else None

    return api.edit(current, as_it_was) if (current := api.reread(shoot)) else None


def undoing(shoot: Shoot) -> dict[str, str | None]:
    """The changes to its annotations that take a teardown's confirmation back."""
    if shoot.terminating:
        return {}
    marks = dict.fromkeys(key for key in (OURS, CHECKED_KEEPS.key) if key in shoot.annotations)
    return marks | ({CONFIRMATION: shoot.annotations[OURS] or None} if OURS in marks else {})


def _project(api: Api, namespace: str) -> Project | None:
    """A member may get their own Project, but list none. The namespace's label names it, or else its name does."""
    try:
        home = api.get(NAMESPACES, namespace)
    except ForbiddenError:
        home = None
    try:
        project = api.get(PROJECTS, (home and home.labels.get(_PROJECT_LABEL)) or namespace.removeprefix("garden-"))
    except ForbiddenError:
        return None
    return project if project and project.spec.namespace == namespace else None


def _needs_two(api: Api, project: Project, shoot: Shoot) -> bool:
    rule = next((each for each in project.spec.dual_approval_for_deletion if each.resource == "shoots"), None)
    if not rule or not rule.selector.matches(shoot.labels):
        return False
    return rule.include_service_accounts is not False or not _is_a_service_account(api)


def _is_a_service_account(api: Api) -> bool:
    try:
        return api.create(_REVIEWS, {"metadata": {}}).status.user_info.username.startswith("system:serviceaccount:")
    except (ForbiddenError, NotFoundError):
        return False

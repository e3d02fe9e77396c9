"""The keep policy of all clouds: whether a resource is deleted, kept or waited for, and why.

Nothing is deleted unless `decide` says so, except the rules that hold what it deletes. It makes no call.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from kube_teardown.clouds import keep_tag
from kube_teardown.clouds.resources import CloudResource, Ownership, Role
from kube_teardown.clouds.scope import Scope
from kube_teardown.errors import RefusedError
from kube_teardown.report import Action

BILLING = (Role.LOAD_BALANCER, Role.ADDRESS, Role.INSTANCE, Role.DISK, Role.SNAPSHOT)
UNNOTED = "not all that is kept fitted into the record, so it may be kept too"
CREATED_FOR = "kubernetes.io/created-for/"
"""How a driver's tags for a claim's name and namespace begin. Those may be any cluster's name by chance."""
TIME_TO_ATTACH = timedelta(minutes=5)
"""How long a node may take to attach an interface that it has made. The network plugin's own cleaner waits as long."""


@dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str = ""
    doubtful: bool = False
    """It may be the cluster's, and only a person can say."""
    tag: str = ""
    """The value of the keep tag that it should have."""
    left_over: bool = False
    """Should it stay, it may bill, and neither the user nor the kind of target chose that."""


def decide(resource: CloudResource, ownership: Ownership, scope: Scope) -> Verdict | None:
    """Returns None for what has nothing to do with the cluster."""
    is_doomed = scope.dooms(resource.id)
    if is_doomed and resource.going:
        return Verdict("wait", f"{scope.cloud} is deleting it")
    if verdict := _under_another_name(resource, ownership, scope):
        return verdict
    if not (is_doomed or ownership.is_linked or _concerns_cluster(resource, scope)):
        return _under_a_longer_name(resource, scope)
    left_over = _would_be_left_over(resource, ownership, scope)
    if reason := (
        ownership.foreign
        or _meant_to_stay(resource, ownership, scope)
        or _still_needed(resource, scope)
        or ownership.unproven
        or (not is_doomed and _in_doubt(resource, ownership, scope))
    ):
        return Verdict("keep", reason, tag=_tag(resource, ownership, scope), left_over=left_over)
    if ownership.is_held:
        return Verdict("wait", f"{scope.cloud} has yet to let go of it")
    if ownership.needs_machine and not is_doomed:
        return Verdict("wait", "it carries the cluster's tag, but none of the cluster's machines named it", True)
    return Verdict("delete", left_over=left_over)


def refuse_if_workers_live(resources: Iterable[CloudResource], scope: Scope) -> None:
    """For a hosted cluster that its system does not have. Its name in the cloud may be a running cluster's."""
    if alive := sorted(each.id for each in resources if each.id in scope.hosted_workers and not each.going):
        raise RefusedError(
            f"the record's control plane does not exist, but {scope.name} has workers in {scope.cloud}, such as "
            f"{alive[0]}, so it may be a running cluster; check spec.controlPlane and spec.cloud. "
            "If those workers were left behind, end them and run again"
        )


def why_spared(resource: CloudResource) -> str | None:
    """Says why a resource must stay whoever would delete it: the teardown, or a controller that it sets off."""
    if key := keep_tag.choice_on(resource):
        return f"{resource} has the tag {key}"
    if resource.shared_with:
        return f"{resource} also serves a target group of the cluster {resource.shared_with}"
    return None


def spared(resources: Collection[CloudResource], local: Collection[str] = ()) -> dict[str, str]:
    """Says why disks and load balancers must stay, by disk id or address.

    A controller deletes the parts that it made together with their load balancer, so a part's tag spares the whole.
    A load balancer among the `local` ids is also named by what it was made for: that may be a Service with no address.
    """
    reasons = {r.id.lower(): why for r in resources if r.role is Role.DISK and (why := why_spared(r))}
    parts = [(r, why) for r in resources if r.role.is_balancing and (why := why_spared(r))]
    for balancer in (r for r in resources if r.role is Role.LOAD_BALANCER):
        for part, why in parts:
            is_its_own = part.by_controller and (balancer.id in part.attached_to or part.id in balancer.uses)
            if part is balancer or is_its_own:
                reasons[balancer.name.lower()] = why
                reasons |= dict.fromkeys(balancer.made_for if balancer.id in local else (), why)
    return reasons


def kept_load_balancers(noted: Iterable[str], resources: Iterable[CloudResource]) -> frozenset[str]:
    """Returns the noted names and addresses in lower case, and what those load balancers were made for.

    The parts of a load balancer that Ingresses share are marked with their group's name, which only it can tell.
    """
    kept = {entry.lower() for entry in noted if entry}
    for resource in resources:
        if resource.role is Role.LOAD_BALANCER and resource.name.lower() in kept:
            kept |= resource.made_for
    return frozenset(kept)


def _under_another_name(resource: CloudResource, ownership: Ownership, scope: Scope) -> Verdict | None:
    """Judges what a load balancer controller made under a cluster name of its own.

    An address links such a load balancer to the cluster, but does not prove that the cluster owns it.
    """
    if scope.name in resource.clusters or not resource.role.is_balancing:
        return None
    whose = f"the cluster name {min(resource.clusters)}" if resource.clusters else "no cluster's name"
    is_kept = resource.role is Role.LOAD_BALANCER and resource.name.lower() in scope.kept_load_balancers
    if is_kept and ownership.by_local_controller and not resource.shared_with:
        # Without the tag, it would pass for what a dead cluster of that other name has left.
        return Verdict("keep", f"it has the address of what is kept, and {whose}", tag=keep_tag.CHOSEN)
    if resource.role is not Role.LOAD_BALANCER or resource.name.lower() not in scope.doomed_load_balancers:
        if ownership.by_local_controller and (ours := resource.made_for & scope.doomed_load_balancers):
            return Verdict("keep", f"it was made for {min(ours)}, as one of ours was, but has {whose}")
        return None
    reason = f"it has the address of a Service, Ingress or Gateway that is deleted, but {whose}"
    if why_spared(resource) or ownership.has_manager or not (resource.clusters or resource.made_for):
        reason = why_spared(resource) or f"{reason}, and no controller of the cluster made it"
        return Verdict("keep", reason, left_over=not (why_spared(resource) or resource.clusters))
    return Verdict("wait", "its controller deletes it") if scope.controllers_at_work else Verdict("wait", reason, True)


def _concerns_cluster(resource: CloudResource, scope: Scope) -> bool:
    return (
        scope.name in resource.clusters
        or any(value == scope.name and not key.startswith(CREATED_FOR) for key, value in resource.tags.items())
        or resource.id in scope.nodes
        or resource.id in scope.ending
        or resource.id in scope.kept_disks
        or scope.awaits(resource)
    )


def _under_a_longer_name(resource: CloudResource, scope: Scope) -> Verdict | None:
    longer = sorted(name for name in resource.clusters if name.startswith(scope.name))
    return Verdict("keep", f"it belongs to the cluster {longer[0]}, not {scope.name}") if longer else None


def _meant_to_stay(resource: CloudResource, ownership: Ownership, scope: Scope) -> str | None:
    if resource.role is Role.SNAPSHOT:
        return "snapshots are always kept"
    if reasons := [reason for reason in (_chosen(resource, scope), why_spared(resource)) if reason]:
        return ", and ".join(reasons)
    if _may_be_kept(resource, scope):
        return UNNOTED
    if resource.id in scope.released_disks:
        return "its volume went and left it behind, as when someone rescues a disk; if it should go, delete it yourself"
    if not _is_retained(resource, scope):
        return None
    if scope.delete_retained:
        return ownership.shared
    sign = "its volume is kept by Retain" if resource.id in scope.retained_disks else "its keep tag says retain"
    return f"{sign}; --delete-retained deletes such disks"


def _chosen(resource: CloudResource, scope: Scope) -> str | None:
    """Says which of the record's choices keeps it. `Retain` is not among them: a chart's author may have set that."""
    role = resource.role
    is_noted = resource.id in scope.kept_disks and resource.id not in scope.retained_disks
    if role is Role.DISK and (scope.keep_volumes or is_noted or scope.awaits(resource)):
        return "its volume is kept"
    if scope.keep_load_balancers and _serves_balancing(resource):
        return "load balancers are kept"
    kept = (resource.made_for | {resource.name.lower()}) & scope.kept_load_balancers
    if kept and role not in (Role.INSTANCE, Role.DISK):
        return f"the load balancer of {min(kept)} is kept"
    is_doomed = scope.dooms(resource.id) or (resource.made_for | {resource.name.lower()}) & scope.doomed_load_balancers
    is_known = is_doomed or resource.id in scope.retained_disks
    return UNNOTED if _may_be_kept(resource, scope) and not is_known else None


def _may_be_kept(resource: CloudResource, scope: Scope) -> bool:
    """Whether the choice to keep it could be missing from the record. It then stays, whatever else is noted of it."""
    if resource.role is Role.DISK:
        return scope.more_kept_disks
    return scope.more_kept_load_balancers and _serves_balancing(resource)


def _serves_balancing(resource: CloudResource) -> bool:
    return resource.role.is_balancing or (resource.role is Role.ADDRESS and bool(resource.made_for))


def _is_retained(resource: CloudResource, scope: Scope) -> bool:
    return resource.id in scope.retained_disks or keep_tag.says_retain(resource)


def _tag(resource: CloudResource, ownership: Ownership, scope: Scope) -> str:
    """Returns the keep tag's value for a kept resource that is known to be the cluster's and no one else's."""
    is_named = resource.id in scope.kept_disks or scope.awaits(resource)
    is_shared = resource.shared_with or resource.made_for & scope.shared_load_balancers
    # A disk under another cluster's name would pass for an orphan of that one. A dead name's are all orphans.
    is_foreign = ownership.foreign and not (is_named and scope.needs_keep_tags and not ownership.is_lent)
    is_doubtful = ownership.unproven or (ownership.ambiguous and not scope.is_dead)
    if is_foreign or is_shared or (is_doubtful and not is_named):
        return ""
    if _chosen(resource, scope) and (resource.role.is_balancing or resource.role in (Role.DISK, Role.ADDRESS)):
        return keep_tag.CHOSEN
    is_spared_by_a_note = resource.id in scope.released_disks or _is_bound(resource, scope.bound_groups - {"*"})
    if is_spared_by_a_note and scope.needs_keep_tags:
        return keep_tag.CHOSEN
    return keep_tag.RETAIN if resource.id in scope.retained_disks else ""


def _would_be_left_over(resource: CloudResource, ownership: Ownership, scope: Scope) -> bool:
    if resource.role not in BILLING or ownership.is_anothers or why_spared(resource) or _chosen(resource, scope):
        return False
    has_doomed_address = resource.role is Role.LOAD_BALANCER and resource.name.lower() in scope.doomed_load_balancers
    if scope.controllers_at_work and (scope.dooms(resource.id) or has_doomed_address):
        return False  # Its controller is yet to delete it.
    if resource.role is Role.INSTANCE:
        is_by_design = _still_needed(resource, scope) or resource.id in scope.ending_with_control_plane
        return scope.name in resource.clusters if scope.is_dead else not is_by_design
    may_serve_the_api = resource.role is Role.LOAD_BALANCER and not (resource.made_for or has_doomed_address)
    return not (resource.id in scope.host_sweeps or (may_serve_the_api and scope.has_staying_instances))


def _is_bound(resource: CloudResource, bound: Collection[str]) -> bool:
    is_named = "*" in bound or resource.id.rpartition("/")[2] in bound
    return is_named and resource.role is Role.BALANCER_PART and not resource.by_controller


def _still_needed(resource: CloudResource, scope: Scope) -> str | None:
    no_binding_was_seen = scope.needs_keep_tags and scope.is_unseen
    if _is_bound(resource, {"*"} if no_binding_was_seen else scope.bound_groups):
        return "no controller made it, and a user's own binding may name it"
    if resource.role is Role.INSTANCE and scope.is_dead:
        return "this target never ends an instance"
    if resource.id in scope.control_plane:
        return "it runs the control plane, which its own system deletes"
    if resource.id in scope.hosted_workers:
        return "it goes with the control plane, whose own system deletes it"
    if resource.role is Role.INSTANCE and scope.nodes_stay and not resource.by_karpenter:
        if scope.is_hosted:
            return "it is not known as a worker, and no instances but Karpenter's are ended here"
        return "the cluster's nodes stay, but for Karpenter's"
    is_new = resource.made_at and datetime.now(UTC) - resource.made_at < TIME_TO_ATTACH
    if is_new and scope.has_staying_instances and not resource.attached_to:
        return "it is less than five minutes old, and a node that stays may be about to attach it"
    return None


def _in_doubt(resource: CloudResource, ownership: Ownership, scope: Scope) -> str:
    """Judges what is proven and not meant to stay. So a retained disk gets here only with --delete-retained."""
    if resource.id in scope.retained_disks:
        return ""
    if resource.role is Role.DISK and not (scope.delete_orphan_disks or keep_tag.says_retain(resource)):
        why = "nothing shows whether its data was meant to stay" if scope.is_dead else "no Delete volume named it"
        return f"{why}; --delete-orphan-disks deletes such disks"
    return ownership.ambiguous

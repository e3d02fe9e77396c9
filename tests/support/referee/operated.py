"""What operators' objects say of themselves and of each other, by their operators' own documentation."""

from kube_teardown.sandbox.objects import dig, is_deleting
from tests.support.referee.census import OPERATED, WRAPPERS, outside_id_of


def is_left_by_policy(found):
    """Whether its operator leaves the outside thing when the object is deleted."""
    if found["kind"] == "Queue":
        return dig(found, "metadata", "annotations", "services.k8s.aws/deletion-policy") == "retain"
    if (allowed := dig(found, "spec", "managementPolicies")) is not None:
        return "Delete" not in allowed
    return dig(found, "spec", "deletionPolicy") == "Orphan"


def is_not_ours(found):
    """Whether its operator adopted the outside thing, or that is a container which may hold others' things."""
    annotations = found["metadata"].get("annotations", {})
    if found["kind"] in ("Instance", "Topic"):
        return "crossplane.io/external-create-succeeded" not in annotations
    return found["kind"] == "ResourceGroup" or annotations.get("services.k8s.aws/adopted") == "true"


def composites(census, found):
    """A claim's composite. No owner reference links the two."""
    return census.named("XDatabase", found["spec"]["resourceRef"]["name"]) if found["kind"] == "Database" else []


def claims(census, found):
    return [claim for claim in census.all("Database") if found in composites(census, claim)]


def parts(census, found):
    owned = census.dependents(found) if found["kind"] in WRAPPERS else []
    return [*composites(census, found), *(each for each in owned if each["kind"] in OPERATED)]


def referents(census, found):
    """The objects that its spec names, by their name or by their outside thing's id."""
    name, id = dig(found, "spec", "sourceRef", "name"), dig(found, "spec", "sourceId")
    return [
        each for each in census.all(*OPERATED) if each["metadata"]["name"] == name or (id and outside_id_of(each) == id)
    ]


def is_forfeit(census, found):
    """Whether it is a composite whose claim is being deleted. Nothing stops Crossplane from deleting it."""
    return found["kind"] == "XDatabase" and any(map(is_deleting, claims(census, found)))

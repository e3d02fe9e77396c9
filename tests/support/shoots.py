"""What the tests of Shoots share."""

import time

from kube_teardown.gate.plan import plan
from kube_teardown.sandbox.garden import CONFIRMATION, NAMESPACE
from kube_teardown.sandbox.objects import dig, new
from kube_teardown.targets import lookup
from tests.support import rbac
from tests.support.direct import (
    context_for,
    in_background,
    in_the_sandboxs_aws,
    new_run,
    options_for,
)
from tests.support.setups import mark

HOSTED = {"type": "gardener", "namespace": NAMESPACE}


def annotations(garden):
    return dig(garden.shoot(), "metadata", "annotations") or {}


def as_member(garden, folder):
    """A kubeconfig with rights in the project alone."""
    garden.plane.apply(new("v1", "ServiceAccount", "kube-teardown/kube-teardown"))
    for body in rbac.manifests("systems/garden-management.yaml"):
        garden.plane.apply(body)
    (folder / "member").write_text(garden.plane.kubeconfig(rbac.IN_MANAGEMENT))
    return str(folder / "member")


def look(cluster, how=plan, **chosen):
    options = options_for(cluster.sandbox, **chosen)
    return how(lookup.open_cluster(cluster.target, options, context_for(options)))


def refusal(cluster, target="", **chosen):
    run = new_run(target or cluster.target, options_for(cluster.sandbox, **chosen))
    with in_the_sandboxs_aws(cluster.sandbox), in_background(run) as started:
        report = started.wait()
    assert report.exit_code == 4, report.message
    return report.message


def add_later_shoot(garden, seconds):
    """Adds one named `later`, which is made more than so many whole seconds after this call."""
    time.sleep(seconds + 1 - time.time() % 1)
    return garden.add_shoot("later")


def delete_by_hand(garden):
    mark(garden.plane, "Shoot", garden.key, {CONFIRMATION: "true"})
    garden.plane.delete("Shoot", garden.key)

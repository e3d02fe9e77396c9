"""Kubermatic's machine controller, with instances on moto."""

from types import SimpleNamespace

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.controllers import kubermatic
from kube_teardown.sandbox.objects import dig, finalizers_of, is_deleting, key_of, new, reference_to, uid_of
from kube_teardown.sandbox.standins import kubermatic_machines
from kube_teardown.sandbox.standins.kubermatic_machines import FINALIZERS, INITIALIZERS, OWNED_BY
from kube_teardown.sandbox.standins.nodes import new_node
from tests.support.direct import run_directly, running
from tests.support.machines import SECRET, add_pod_on, add_pod_under_budget, delete_one, names, snapshot_of
from tests.support.order import assert_before, assert_order
from tests.support.seen import annotate, left, rows, says, writes
from tests.support.setups import mark, paste
from tests.support.waiting import eventually

REQUIRES = kubermatic.REQUIRES
TWO_RETRIES = 60
"""The real controller looks at a drain, and at an ending instance, every ten seconds."""


def controller_of(cluster, supply, expects_cloud_controller=True):
    if supply:
        return kubermatic.MachineController(cluster, supply, expects_cloud_controller=expects_cloud_controller)
    stand_in = cluster.stand_ins["machines"]
    stand_in.expects_cloud_controller = expects_cloud_controller
    return SimpleNamespace(add_machines=cluster.add_machines, stick=cluster.stick, revoke_keys=stand_in.revoke_keys)


def node_of(machine):
    return machine["status"]["nodeRef"]["name"]


def instance_of(cluster, machine):
    return cluster.workload.get("Node", node_of(machine))["spec"]["providerID"].rpartition("/")[2]


def evictions(sandbox):
    return {(request.name, request.code) for request in sandbox.audit() if request.subresource == "eviction"}


def test_a_whole_teardown_gets_past_a_budget_and_the_controller_ends_the_instances(sandbox, supply):
    cluster = sandbox.cluster("ci-1", "kubermatic", aws=True, kubermatic_controller=True)
    neighbour = sandbox.cluster("ci-10", "kubermatic", aws=True, own_identity=True)
    theirs, their_record = neighbour.cloud.create("instance", "worker"), snapshot_of(sandbox.management, "ci-10")
    controller_of(cluster, supply).add_machines(2)
    workload, machines = cluster.workload, cluster.machines()
    ours = {instance_of(cluster, machine) for machine in machines}
    cluster.add_node("base")  # With no other Node, the controller would not try to evict.
    add_pod_under_budget(cluster, node_of(machines[0]))
    cluster.add_load_balancer("shop/web")
    owners = workload.list("MachineDeployment") + workload.list("MachineSet")
    assert [finalizers_of(owner) for owner in owners] == [["foregroundDeletion"]] * 2
    assert [(dig(m, "spec", "providerID"), finalizers_of(m)) for m in machines] == [(None, list(FINALIZERS))] * 2
    assert ours <= sandbox.aws.ids()

    report = run_directly(cluster)

    assert (report.exit_code, cluster.record(), cluster.credentials(), left(cluster)) == (0, None, None, [])
    assert (cluster.machines(), names(workload, "Node"), evictions(sandbox)) == ([], ["base"], set())
    assert not ours & sandbox.aws.ids()
    ended_by = {call.access_key_id for call in sandbox.aws.calls if call.operation == "TerminateInstances"}
    assert cluster.cloud.access_key_id not in ended_by
    assert_order(cluster)
    assert_before(sandbox, "MachineDeployment", "Machine ")
    assert_before(sandbox, "Machine ", f"Secret {cluster.home.kubeconfig_key}")
    assert (left(neighbour), snapshot_of(sandbox.management, "ci-10")) == ([theirs], their_record)


def test_one_machine_whose_provider_id_is_made_up_is_still_guarded_and_drained(sandbox, supply):
    cluster = sandbox.cluster("ci-1", aws=True)
    controller_of(cluster, supply, expects_cloud_controller=False).add_machines(2)
    workload, (machine, other) = cluster.workload, cluster.machines()
    name, node = f"kubermatic/{key_of(machine)}", node_of(machine)
    instance, others = instance_of(cluster, machine), instance_of(cluster, other)
    assert machine["spec"]["providerID"] == f"kubermatic://aws/{uid_of(machine)}"
    add_pod_on(cluster, node, "shop/web")
    # As when its kubelet has registered the Node again. The controller goes by the name alone.
    workload.patch("Machine", key_of(machine), {"status": {"nodeRef": {"uid": "an-earlier-one"}}})

    annotate(workload, "Node", node, protect="true")
    assert (delete_one(sandbox, name, cluster.target).exit_code, writes(sandbox)) == (4, [])
    annotate(workload, "Node", node, protect=None)
    report = delete_one(sandbox, name, cluster.target)

    assert (report.exit_code, workload.get("Machine", key_of(machine)), workload.get("Node", node)) == (0, None, None)
    assert {instance, others} & sandbox.aws.ids() == {others}
    assert_before(sandbox, "Pod shop/web", "Machine ")
    assert not is_deleting(workload.get("Machine", key_of(other)))
    assert not dig(workload.get("Node", node_of(other)), "spec", "unschedulable")
    eventually(lambda: len(cluster.machines()) == 2)


def test_a_budget_holds_a_machine_only_while_its_node_is_ready_and_another_could_take_the_pod(sandbox, supply):
    cluster = sandbox.cluster("ci-1", aws=bool(supply))
    controller_of(cluster, supply).add_machines(2)
    cluster.add_node("base")
    lost, last = cluster.machines()
    add_pod_under_budget(cluster, node_of(lost), "shop/a")
    add_pod_under_budget(cluster, node_of(last), "shop/b")

    cluster.workload.delete("MachineDeployment", "kube-system/pool-1")
    eventually(lambda: evictions(sandbox) == {("a", 429), ("b", 429)}, TWO_RETRIES)
    # The deployment went at once, but the garbage collector lets the set wait for its machines.
    assert [is_deleting(each) for each in cluster.workload.list("MachineSet")] == [True]
    cluster.set_node_ready(node_of(lost), False)
    eventually(lambda: [key_of(each) for each in cluster.machines()] == [key_of(last)], TWO_RETRIES)
    cluster.workload.patch("Node", "base", {"spec": {"unschedulable": True}})
    eventually(lambda: not cluster.machines(), TWO_RETRIES)

    assert names(cluster.workload, "Node") == ["base"]


def test_what_the_controller_only_logs_is_named(sandbox, supply):
    cluster = sandbox.cluster("ci-1", aws=bool(supply))
    workload = cluster.workload
    on_vsphere = workload.create(new_node("on-vsphere"))
    spec = {"attacher": "csi.vsphere.vmware.com", "nodeName": "on-vsphere", "source": {"persistentVolumeName": "data"}}
    workload.create(new("storage.k8s.io/v1", "VolumeAttachment", "csi-1", spec=spec))
    workload.patch("VolumeAttachment", "csi-1", {"status": {"detachError": {"message": "disk is busy"}}}, "status")
    controller_of(cluster, supply)

    def add(name, provider, metadata=None, **fields):
        spec = manifests.machine_spec(provider)
        return workload.create(
            new(kubermatic_machines.API, "Machine", f"kube-system/{name}", metadata, spec=spec, **fields)
        )

    held = {"finalizers": list(FINALIZERS)}
    add("attached", "vsphere", held, status={"nodeRef": reference_to(on_vsphere)})
    add("ignored", "external", held | {"annotations": {INITIALIZERS: "ipam"}})
    outsider = add("outsider", "external")
    workload.create(new_node("outsider", labels={OWNED_BY: uid_of(outsider)}))  # It never gets a nodeRef.
    eventually(lambda: finalizers_of(workload.get("Machine", key_of(outsider))), TWO_RETRIES)

    with running(cluster) as run:
        attached = run.blocker("on vSphere, Kubermatic waits until no volume is attached to Node on-vsphere")
        assert "VolumeAttachment csi-1 remains: disk is busy" in attached.reason
        assert "disk is busy" in paste(sandbox, attached.remedy, "see: ")
        assert run.blocker(f"ignores it while it has the annotation {INITIALIZERS}").name == "ignored"
        external = run.blocker("its provider is external")
        assert "Node outsider" in rows(run.report)
        paste(sandbox, external.remedy, "Once it is gone: ")
        run.until(lambda: names(workload, "Machine") == ["attached", "ignored"])

    assert names(workload, "Node") == ["on-vsphere"]
    assert not [machine for machine in cluster.machines() if dig(machine, "status", "errorMessage")]


def test_what_the_cloud_answers_is_quoted_unless_the_machine_holds_credentials(sandbox, supply):
    cluster = sandbox.cluster("ci-1", aws=bool(supply))
    controller = controller_of(cluster, supply)
    controller.add_machines(2)
    plain, with_keys = map(key_of, cluster.machines())
    settings = {"cloudProviderSpec": {"secretAccessKey": SECRET}}
    cluster.workload.patch("Machine", with_keys, {"spec": {"providerSpec": {"value": settings}}})
    mark(cluster.workload, "Machine", with_keys, {"kubectl.kubernetes.io/last-applied-configuration": SECRET})
    for key in (plain, with_keys):
        controller.stick(key)

    with running(cluster) as run:
        run.blocker("last event: ReconcilingError")
        controller.revoke_keys()
        quoted, withheld = run.blocker("invalid credentials"), run.blocker("its message is withheld")

    assert [f"{each.namespace}/{each.name}" for each in (quoted, withheld)] == [plain, with_keys]
    assert quoted.reason.startswith("Kubermatic failed to delete its instance: ")
    assert "finalizer" not in quoted.reason
    assert says([paste(sandbox, withheld.remedy, "To read it: ")], "invalid credentials", "Please manually delete")
    assert SECRET not in run.report.model_dump_json()

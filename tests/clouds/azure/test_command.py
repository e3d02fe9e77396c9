"""A whole teardown on Azure, through the command."""

import pytest

from kube_teardown.sandbox.objects import is_deleting, new
from tests.clouds.azure.story import KEEP, name_of, once_before
from tests.support.machines import with_cluster_api
from tests.support.seen import blocker, disk_of, left, says, writes

pytestmark = pytest.mark.without_prefect


def on_azure(sandbox, record="managed", **options):
    cluster = sandbox.cluster("ci-1", record, cloud="azure", latency=0, **options)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", wait=False)
    cluster.add_claim("shop/data", pod=False, wait=False)
    cluster.settle()
    return cluster, sandbox.cloud("azure")


def kept(result):
    return {row["name"] for row in result.step("cloud")["resources"] if row["action"] == "keep"}


def test_what_the_controllers_left_goes_and_a_neighbour_stays(sandbox, teardown):
    cluster, azure = on_azure(sandbox)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    disk, leftovers, decoys = (
        disk_of(cluster, "shop/ledger"),
        cluster.cloud.leave_leftovers(),
        cluster.cloud.plant_decoys(),
    )

    plan = teardown("plan", cluster.target, json=False)
    assert (plan.exit_code, azure.writes()) == (0, [])
    assert "Kubermatic deletes the resource group kubernetes-ci-1" in " ".join(plan.stdout.split())
    assert f"Disk {name_of(disk)} of PersistentVolumeClaim shop/ledger" in plan.stdout
    result = teardown("delete", cluster.target, "--yes", "--verbose")

    assert (result.exit_code, leftovers.alive(), decoys.alive()) == (0, {}, decoys)
    assert (left(cluster), kept(result), azure.resources[disk]["tags"][KEEP]) == ([disk], {name_of(disk)}, "retain")
    assert not [each for each in (cluster.cloud.principal.secret, azure.calls[-1].token) if each in result.output]


def test_a_keep_tag_in_azure_keeps_the_claim_and_the_service_from_their_controllers(sandbox, teardown):
    cluster, azure = on_azure(sandbox)
    disk, (service,) = disk_of(cluster, "shop/data"), cluster.cloud.exposures.values()
    for id in (disk, service.address):
        azure.resources.set_tags(id, azure.resources[id]["tags"] | {KEEP: "true"})

    result = teardown("delete", cluster.target, "--yes", "--strict")

    assert (result.exit_code, {disk, *service.parts, *service.security_rules} - azure.ids()) == (0, set())


def test_a_free_address_with_a_keep_tag_keeps_the_service_whose_controller_would_take_it(sandbox, teardown):
    cluster, _ = on_azure(sandbox)
    cluster.cloud.network.add_address("earlier", {"k8s-azure-service": "shop/web", KEEP: "true"})

    (row,) = teardown("plan", cluster.target).step("load-balancers")["resources"]

    assert (row["action"], "publicipaddresses/earlier has the tag" in row["reason"]) == ("keep", True)


def test_an_in_tree_volume_gives_its_disk(sandbox, teardown):
    cluster, azure = on_azure(sandbox)
    disk = cluster.cloud.network.add_disk("Archive")
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        **cluster.cloud.in_tree_source(disk.lower()),
    }
    cluster.workload.create(new("v1", "PersistentVolume", "archive", spec=spec))

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, kept(result), azure.resources[disk]["tags"]) == (0, {name_of(disk)}, {KEEP: "true"})


def test_a_lock_refuses_while_the_cluster_is_whole_and_blocks_if_it_comes_later(sandbox, teardown):
    cluster, azure = on_azure(sandbox)
    address = cluster.cloud.leave_leftovers()["public address"]
    lock = azure.add_lock(address)

    refused = teardown("delete", cluster.target, "--yes")
    assert (refused.exit_code, refused.report["cause"], writes(sandbox, leases=False)) == (4, "protected", [])

    azure.resources.delete(lock)
    once_before(azure, "DELETE", lambda: azure.add_lock(address))
    blocked = teardown.start("delete", cluster.target, "--yes").time_out_at("lock do-not-delete")
    assert (blocked.exit_code, f"az lock delete --ids {lock}" in blocker(blocked)) == (3, True)
    assert "do-not-delete" in teardown("status", cluster.target, json=False).stdout

    azure.resources.delete(lock)
    assert (teardown("delete", cluster.target, "--yes").exit_code, address in azure.ids()) == (0, False)


def test_cluster_api_is_not_led_to_delete_a_group_with_a_kept_disk(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", cloud="azure", latency=0)
    system, azure = with_cluster_api(cluster), sandbox.cloud("azure")
    system.add_deployment(1)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    owner = f"sigs.k8s.io_cluster-api-provider-azure_cluster_{system.key.rpartition('/')[2]}"
    azure.resources.set_tags(cluster.cloud.network.group, {owner: "owned"})

    result = teardown("delete", system.target, "--yes", "--cloud", "auto", env=cluster.cloud.credentials_env())

    assert (result.exit_code, writes(sandbox, leases=False), azure.writes()) == (4, [], [])
    assert says([blocker(result)], "Cluster API deletes the resource group", "az resource move")


def test_nothing_begins_while_azure_cannot_say_what_would_go_with_the_group(sandbox, teardown):
    cluster, _ = on_azure(sandbox, "kubermatic", kubermatic_controller=True)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    cluster.cloud.principal.deny("Microsoft.Compute/snapshots/read")

    result = teardown("delete", cluster.target, "--yes", "--timeout", "15s")

    assert (writes(sandbox, leases=False), is_deleting(cluster.record())) == ([], False)
    assert (result.exit_code, "Allow Microsoft.Compute/snapshots/read" in result.output) == (3, True)


def test_what_kubermatic_takes_with_its_group_is_not_reported_as_lost_or_left(sandbox, teardown):
    cluster, azure = on_azure(sandbox, "kubermatic", kubermatic_controller=True)
    cluster.cloud.add_service("shop/earlier")

    result = teardown("delete", cluster.target, "--yes", "--strict")

    assert (result.exit_code, azure.ids(), kept(result)) == (0, set(), set())


def test_another_subscriptions_credentials_are_refused_before_any_write(sandbox, teardown):
    cluster, _ = on_azure(sandbox)
    cluster.patch_record({"spec": {"cloud": {"azure": {"subscriptionId": "00000000-0000-0000-0000-00000000000a"}}}})

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, "credentials are for the subscription" in result.output) == (4, True)
    assert not is_deleting(cluster.record())


def test_nodes_that_stay_keep_their_routes(sandbox, teardown):
    cluster, azure = on_azure(sandbox, "context")
    leftovers = cluster.cloud.leave_leftovers()

    result = teardown(
        "delete", cluster.target, "--yes", "--strict", "--cloud", "auto", env=cluster.cloud.credentials_env()
    )

    assert (result.exit_code, list(leftovers.alive()), kept(result)) == (0, ["route"], set())
    assert not azure.resources.find("Microsoft.Network/loadBalancers")

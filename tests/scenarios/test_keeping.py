"""What is kept outlasts every road by which one of our deletes could take it along."""

import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, is_deleting, new
from kube_teardown.sandbox.standins import cluster_api, registry_operator
from tests.support.direct import blocked_at, run_directly, running
from tests.support.machines import plan, tear_down, with_cluster_api
from tests.support.records import deleted_by_hand
from tests.support.seen import annotate, deleted, disk_of, dry_runs, left, rows, says, stays, writes
from tests.support.setups import CLAIM, VOLUME, add_bound_volume, mark, on_aws, own, tag_to_keep, volume_of
from tests.support.waiting import eventually

WEB = "Service", "shop/web"


def keep(plane, kind, key):
    annotate(plane, kind, key, keep="true")


def ebs(disk):
    return {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": disk}}


def test_the_garbage_collector_takes_nothing_kept_along_with_its_owner(cluster):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web")
    cluster.add_load_balancer("shop/twin")
    cluster.add_gateway("shop/edge")
    cluster.add_ingress("shop/front")
    for name in ("direct", "chained", "plain"):
        cluster.add_claim(f"shop/{name}", pod=False)
    source = {"source": {"persistentVolumeClaimName": "plain"}}
    workload.create(new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/nightly", spec=source))
    for name in ("link", "notes"):
        workload.create(new("v1", "ConfigMap", f"shop/{name}"))
    own(workload, ("ConfigMap", "shop/link"), WEB)
    owners = {
        ("Ingress", "shop/front"): ("Gateway", "shop/edge"),
        ("Service", "shop/twin"): WEB,
        (CLAIM, "shop/direct"): WEB,
        (CLAIM, "shop/chained"): ("ConfigMap", "shop/link"),
        ("ConfigMap", "shop/notes"): WEB,
    }
    for child, owner in owners.items():
        own(workload, child, owner)
        keep(workload, *child)
    own(workload, ("VolumeSnapshot", "shop/nightly"), (CLAIM, "shop/plain"))
    disks = sorted(disk_of(cluster, f"shop/{name}") for name in ("direct", "chained"))

    planned, report = plan(cluster.sandbox, cluster.target), run_directly(cluster)

    assert report.exit_code == 0
    assert [each for each in (*owners, ("VolumeSnapshot", "shop/nightly")) if not stays(workload, *each)] == []
    assert (left(cluster, "disk"), len(left(cluster, "load-balancer"))) == (disks, 2)
    assert not workload.get(*WEB)
    assert "orphaned, since Ingress shop/front is kept" in rows(planned)["Gateway shop/edge"]
    assert "first: set to Retain" in rows(planned)[f"{VOLUME} {volume_of(cluster, 'shop/direct')}"]


def test_a_step_that_runs_alone_makes_safe_what_another_step_keeps(cluster):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    own(cluster.workload, (CLAIM, "shop/data"), WEB)
    cluster.patch_record(
        {"metadata": {"finalizers": [f"kube-teardown.dev/{s}" for s in ("load-balancers", "volumes")]}}
    )
    cluster.delete_record()
    disk = disk_of(cluster, "shop/data")

    assert run_directly(cluster, step="load-balancers", keep_volumes=True).exit_code == 0

    assert stays(cluster.workload, CLAIM, "shop/data")
    assert [r.resource for r in writes(cluster.sandbox) if r.resource.startswith(("pers", "serv"))] == [
        "persistentvolumes",
        "services",
    ]
    assert (run_directly(cluster).exit_code, left(cluster, "disk")) == (0, [disk])


def test_the_reference_comes_off_where_the_owner_goes_by_another_hand(cluster):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web", stuck=True)
    for name in ("of-the-service", "of-the-pod"):
        cluster.add_claim(f"shop/{name}", pod=name == "of-the-pod")
        keep(workload, CLAIM, f"shop/{name}")
    add_bound_volume(cluster, "shop/of-the-node", ebs("vol-0a"), "Retain")
    own(workload, (CLAIM, "shop/of-the-service"), WEB)
    own(workload, (CLAIM, "shop/of-the-pod"), ("Pod", "shop/of-the-pod"))
    own(workload, (VOLUME, "of-the-node"), ("Node", min(cluster.site.ready_nodes)))
    workload.delete(*WEB)
    planned = rows(plan(cluster.sandbox, cluster.target))

    with running(cluster) as run:
        run.until_done("volumes")
        cluster.unstick("shop/web")
        assert run.wait().exit_code == 0
    workload.delete("Pod", "shop/of-the-pod", grace_seconds=0)  # As Kubernetes does once its Node is gone.

    assert stays(workload, CLAIM, "shop/of-the-service")
    assert stays(workload, CLAIM, "shop/of-the-pod")
    assert stays(workload, VOLUME, "of-the-node")
    assert "first: take off the owner reference to Service web" in planned[f"{CLAIM} shop/of-the-service"]


def test_one_disk_behind_a_retain_and_a_delete_volume_stays(cluster):
    cluster.add_claim("shop/data", pod=False)
    disk = disk_of(cluster, "shop/data")
    in_tree = {"awsElasticBlockStore": {"volumeID": f"aws://eu-central-1a/{disk}"}}
    add_bound_volume(cluster, "shop/rescued", in_tree, "Retain")
    volume = volume_of(cluster, "shop/data")

    report = run_directly(cluster)

    assert (report.exit_code, left(cluster), cluster.workload.list(CLAIM)) == (0, [disk], [])
    assert "shares its disk with PersistentVolume rescued" in rows(report, "keep")[f"{VOLUME} {volume}"]


def test_what_shares_a_load_balancer_with_something_kept_or_with_another_cluster_is_kept(cluster):
    workload = cluster.workload
    for name in ("kept", "by-group", "by-address", "alone"):
        cluster.add_ingress(f"shop/{name}")
    cluster.add_load_balancer("shop/global")
    keep(workload, "Ingress", "shop/kept")
    for name in ("kept", "by-group"):
        held = ["ingress.k8s.aws/resources", "group.ingress.k8s.aws/public"]
        workload.patch("Ingress", f"shop/{name}", {"metadata": {"finalizers": held}})
    workload.patch(
        "Ingress", "shop/by-address", {"status": workload.get("Ingress", "shop/by-group")["status"]}, "status"
    )
    mark(
        workload,
        "Service",
        "shop/global",
        {"service.beta.kubernetes.io/aws-load-balancer-multi-cluster-target-group": "true"},
    )
    shared = {"reuseAccessPoint": "true"}
    workload.create(new("storage.k8s.io/v1", "StorageClass", "efs", provisioner="efs.csi.aws.com", parameters=shared))
    source = {"csi": {"driver": "efs.csi.aws.com", "volumeHandle": "fs-1::fsap-1"}}
    add_bound_volume(cluster, "shop/files", source, provisioner="efs.csi.aws.com")
    workload.patch(VOLUME, "files", {"spec": {"storageClassName": "efs"}})

    planned = plan(cluster.sandbox, cluster.target)

    assert [r.name for r in planned.step("load-balancers").resources if r.action != "keep"] == ["alone"]
    assert "other clusters may serve" in rows(planned, "keep")["Service shop/global"]
    assert "reuseAccessPoint" in rows(planned, "keep")[f"{VOLUME} files"]


def test_keep_is_obeyed_wherever_it_stands(cluster):
    workload = cluster.workload
    for key in ("team/data", "shop/by-pod", "shop/by-deployment", "shop/by-owner", "shop/misspelt", "shop/plain"):
        cluster.add_claim(key, pod=key == "shop/by-pod", wait=False)
    cluster.add_load_balancer("team/web", wait=False)
    cluster.add_ingress("shop/by-class", wait=False)
    cluster.add_stateful_set("shop/db", replicas=1, wait=False)
    cluster.add_registry(wait=False)
    cluster.add_credentials_request("shop/user", wait=False)
    cluster.settle()
    workload.patch("StatefulSet", "shop/db", {"spec": {"replicas": 0}})
    eventually(lambda: not workload.get("Pod", "shop/db-0"))
    template = {"metadata": {"labels": {"app": "idle"}}, "spec": manifests.pod_spec("by-deployment")}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "idle"}}, "template": template}
    workload.create(new("apps/v1", "Deployment", "shop/idle", spec=spec))
    workload.create(new("v1", "Secret", "shop/operators-own"))
    own(workload, (CLAIM, "shop/by-owner"), ("Secret", "shop/operators-own"))
    mark(workload, CLAIM, "shop/misspelt", {"kube-teardown.io/Keep": "yes"})
    for signed in (
        ("Namespace", "team"),
        ("Pod", "shop/by-pod"),
        ("Deployment", "shop/idle"),
        ("StatefulSet", "shop/db"),
        ("Secret", "shop/operators-own"),
        ("IngressClass", "alb"),
        ("Config", "cluster"),
        ("CredentialsRequest", "shop/user"),
    ):
        keep(workload, *signed)
    keep(cluster.management, "Secret", cluster.home.credentials_key)
    staying = sorted(set(left(cluster)) - {disk_of(cluster, "shop/plain"), *left(cluster, "instance")})

    report = run_directly(cluster)

    assert (report.exit_code, left(cluster)) == (0, staying)
    assert deleted(cluster.sandbox, "persistentvolumeclaims") == ["plain"]
    assert cluster.credentials()
    assert rows(report, "keep")["Service team/web"] == "Namespace team has the annotation kube-teardown.dev/keep"
    assert says(report.step("preflight").notes, "Deployment shop/idle", "keeps no pod running")


def test_a_sign_that_cannot_be_obeyed_is_refused_wherever_it_stands(cluster):
    workload, management, node = cluster.workload, cluster.management, min(cluster.site.ready_nodes)
    cluster.add_load_balancer("shop/web")
    cluster.add_stateful_set("shop/db", replicas=1)
    record = management, "ManagedCluster", "a1b2"
    machines = [(workload, "Node", node), (workload, "MachineDeployment", "kube-system/pool-1")]
    protected = [
        (workload, *each)
        for each in (WEB, (CLAIM, "shop/data-db-0"), ("StatefulSet", "shop/db"), ("Namespace", "shop"))
    ]
    protected += [(management, "Secret", key) for key in (cluster.home.credentials_key, cluster.home.kubeconfig_key)]
    signs = [(*where, "protect", "true", "is protected by") for where in (*protected, *machines)]
    signs += [(*where, "keep", "true", "nodes cannot spare it") for where in machines]
    signs += [
        (*where, "keep", "true", "would keep nothing") for where in (record, (workload, "Namespace", "kube-system"))
    ]
    signs += [
        (*record, "kept-steps", value, "no step that can be kept") for value in ("load-balancers, volumes", "Volumes")
    ]
    signs += [
        (*record, "kept_steps", "volumes", "would keep nothing"),
        (*record, "protected", "true", "is protected by"),
    ]

    for plane, kind, key, name, value, words in signs:
        annotate(plane, kind, key, **{name: value})
        report = run_directly(cluster)
        assert (report.exit_code, words in report.message) == (4, True), (kind, name, report.message)
        annotate(plane, kind, key, **{name: None})

    assert not writes(cluster.sandbox)
    assert plan(cluster.sandbox, cluster.target).exit_code == 0


def test_a_sign_that_is_added_during_a_run_is_obeyed_or_told_that_it_is_late(cluster):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data", pod=False, stuck=True)
    cluster.add_credentials_request("team/user")
    staying = sorted([disk_of(cluster, "shop/data"), *left(cluster, "user")])
    volume = volume_of(cluster, "shop/data")

    with running(cluster) as run:
        run.until(lambda: is_deleting(workload.get(*WEB)) and not workload.get(CLAIM, "shop/data"))
        for signed in (WEB, (VOLUME, volume), ("Namespace", "team")):
            keep(workload, *signed)
        run.until_done("volumes")
        run.until(lambda: "too late to keep it" in rows(run.report, "delete").get("Service shop/web", ""))
        assert run.report.step("load-balancers").state == "pending"
        cluster.unstick("shop/web")
        report = run.wait()

    assert (report.exit_code, left(cluster)) == (0, staying)
    assert "Service shop/web" not in rows(report, "keep")
    assert says(report.step("load-balancers").notes, "Service shop/web", "too late")


def test_a_sign_that_comes_between_the_look_and_the_delete_still_holds(cluster):
    cluster.add_load_balancer("shop/web")
    faults = cluster.behind_proxy()
    choose = faults.choose

    def sign_first(plane, method, path, authorization):
        if method == "DELETE" and path.endswith("/services/web"):
            keep(cluster.workload, *WEB)
        return choose(plane, method, path, authorization)

    faults.choose = sign_first

    assert run_directly(cluster).exit_code == 0
    assert stays(cluster.workload, *WEB)


def test_a_choice_to_keep_all_volumes_after_they_have_gone_is_told_so(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    with running(cluster) as run:
        run.until_done("volumes")
    cluster.unstick("shop/web")

    report = run_directly(cluster, keep_volumes=True)

    assert (report.exit_code, left(cluster)) == (0, [])
    assert says(report.not_checked, "volumes", "too late")
    assert not says(report.not_checked, "all are kept")


def test_the_registrys_operator_is_set_to_leave_a_claim_that_is_kept(cluster):
    key = f"{registry_operator.NAMESPACE}/images"
    cluster.add_claim(key, pod=False)
    cluster.add_registry(claim="images")
    keep(cluster.workload, VOLUME, volume_of(cluster, key))

    planned, report = plan(cluster.sandbox, cluster.target), run_directly(cluster)

    assert (report.exit_code, cluster.workload.get("Config", "cluster")) == (0, None)
    assert stays(cluster.workload, CLAIM, key)
    assert "first: set its storage to Unmanaged" in rows(planned)["Config cluster"]


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_disk_whose_volume_the_user_took_away_is_not_deleted_in_the_cloud(sandbox, policy):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/data", pod=False)
    cluster.pause("csi")
    disk, volume = disk_of(cluster, "shop/data"), volume_of(cluster, "shop/data")
    with running(cluster) as run:
        run.until(lambda: dig(cluster.workload.get(VOLUME, volume), "status", "phase") == "Released")
    cluster.workload.patch(
        VOLUME, volume, {"metadata": {"finalizers": None}, "spec": {"persistentVolumeReclaimPolicy": policy}}
    )
    cluster.workload.delete(VOLUME, volume)

    report = run_directly(cluster, delete_orphan_disks=policy == "Retain")

    assert (report.exit_code, left(cluster)) == (0, [disk])
    assert "left it behind" in rows(report, "keep")[f"Volume {disk}"]


@pytest.mark.parametrize("arrives", ["before nodes", "after nodes"])
def test_the_late_disk_of_a_kept_claim_is_no_orphan(sandbox, arrives):
    cluster = on_aws(sandbox)
    cluster.pause("csi")
    cluster.add_claim("shop/data", pod=False, wait=False)
    claim = eventually(
        lambda: (c := cluster.workload.get(CLAIM, "shop/data")) and dig(c, "metadata", "annotations") and c
    )
    keep(cluster.workload, CLAIM, "shop/data")
    cluster.add_load_balancer("shop/web", stuck=True)

    with running(cluster, delete_orphan_disks=True) as run:
        run.until_done("volumes")
        if arrives == "before nodes":
            cluster.resume("csi")
            cluster.settle()
        else:
            cluster.cloud.create("disk", f"pvc-{claim['metadata']['uid']}")
        (disk,) = left(cluster, "disk")
        cluster.unstick("shop/web")
        assert (run.wait().exit_code, left(cluster)) == (0, [disk])

    policies = [volume["spec"]["persistentVolumeReclaimPolicy"] for volume in cluster.workload.list(VOLUME)]
    assert policies == (["Retain"] if arrives == "before nodes" else [])


def test_data_on_a_machine_that_goes_cannot_be_kept(cluster):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [min(cluster.site.ready_nodes)]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    add_bound_volume(cluster, "shop/local", {"local": {"path": "/data"}}, "Retain", "", nodeAffinity=affinity)
    assert "lasts only as long" in rows(plan(cluster.sandbox, cluster.target), "keep")[f"{VOLUME} local"]

    report = run_directly(cluster, keep_volumes=True)

    assert (report.exit_code, writes(cluster.sandbox)) == (4, [])
    assert "its data lies on Node" in report.message
    assert plan(cluster.sandbox, "context/workload", keep_volumes=True).exit_code == 0


def test_data_on_several_machines_that_all_go_cannot_be_kept(cluster):
    cluster.add_machines(1)
    nodes = {"key": "linbit.com/hostname", "operator": "In", "values": sorted(cluster.site.ready_nodes)}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [nodes]}]}}}
    drivers = {"linstor": "linstor.csi.linbit.com", "longhorn": "driver.longhorn.io", "other": "example.com"}
    planned = {}
    for name, driver in drivers.items():
        source = {"csi": {"driver": driver, "volumeHandle": name}}
        add_bound_volume(cluster, f"shop/{name}", source, "Retain", driver, **(affinity if name == "linstor" else {}))
        keep(cluster.workload, CLAIM, f"shop/{name}")
        planned[name] = plan(cluster.sandbox, cluster.target)
        annotate(cluster.workload, CLAIM, f"shop/{name}", keep=None)

    assert [(each.exit_code, "its data lies on" in each.message) for each in planned.values()] == [
        (4, True),
        (4, True),
        (0, False),
    ]
    assert says(planned["other"].not_checked, "outlasts the machines")


def test_two_volumes_of_one_folder_are_one_disk(cluster):
    for name, path, policy in (("old", "/a/", "Retain"), ("same", "/a", "Delete"), ("below", "/a/b", "Delete")):
        add_bound_volume(
            cluster, f"shop/{name}", {"nfs": {"server": "10.9.9.9", "path": path}}, policy, "example.com/nfs"
        )

    kept = rows(plan(cluster.sandbox, cluster.target), "keep")

    assert "shares its disk with PersistentVolume old" in kept[f"{VOLUME} same"]
    assert f"{VOLUME} below" not in kept


def test_a_sign_on_a_route_counts_for_its_gateway(cluster):
    for name in ("edge", "other"):
        cluster.add_gateway(f"shop/{name}")
    spec = {"parentRefs": [{"name": "edge", "namespace": "shop"}]}
    cluster.workload.create(new("gateway.networking.k8s.io/v1", "HTTPRoute", "default/site", spec=spec))
    keep(cluster.workload, "HTTPRoute", "default/site")

    planned = plan(cluster.sandbox, cluster.target)

    assert [r.name for r in planned.step("load-balancers").resources if r.action == "keep"] == ["edge"]
    annotate(cluster.workload, "HTTPRoute", "default/site", protect="true")
    assert plan(cluster.sandbox, cluster.target).exit_code == 4


def test_the_second_look_spares_what_its_step_kept(cluster):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    cluster.add_credentials_request("shop/user")
    signed = WEB, ("Pod", "shop/data")
    for each in signed:
        keep(cluster.workload, *each)
    deleted_by_hand(cluster)
    for step in ("load-balancers", "volumes"):
        assert run_directly(cluster, step=step).exit_code == 0
    for each in signed:
        annotate(cluster.workload, *each, keep=None)

    report = run_directly(cluster)

    assert (report.exit_code, stays(cluster.workload, *WEB), stays(cluster.workload, CLAIM, "shop/data")) == (
        0,
        True,
        True,
    )


def test_what_a_pod_kept_stays_kept_in_a_later_run_when_the_pod_is_gone(cluster, monkeypatch):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    own(cluster.workload, ("Pod", "shop/data"), WEB)
    keep(cluster.workload, "Pod", "shop/data")
    deleted_by_hand(cluster)
    with monkeypatch.context() as patch:
        patch.setattr("kube_teardown.keeping.memory.MOST_MARKS", 0)
        assert "more than the record can note" in run_directly(cluster).message
    assert run_directly(cluster, step="load-balancers").exit_code == 0
    eventually(lambda: not cluster.workload.get("Pod", "shop/data"))

    assert run_directly(cluster).exit_code == 0
    assert stays(cluster.workload, CLAIM, "shop/data")


def test_a_safeguard_that_keeps_failing_holds_the_teardown_back(cluster, monkeypatch):
    monkeypatch.setattr("kube_teardown.kube.transport.ATTEMPTS", 1)
    key = cluster.home.credentials_key
    own(cluster.management, ("Secret", key), ("ManagedCluster", "a1b2"))
    cluster.patch_record({"spec": {"deleteCredentials": False}})
    faults = cluster.behind_proxy()
    choose = faults.choose
    faults.choose = lambda plane, method, path, authorization: (
        "503" if method == "PATCH" and "/secrets/" in path and tried() else choose(plane, method, path, authorization)
    )

    def tried():
        return any(request.resource == "secrets" for request in dry_runs(cluster.sandbox))

    report = blocked_at(cluster, "to spare what is kept")

    assert (report.exit_code, "to spare what is kept" in report.message) == (3, True)
    assert not is_deleting(cluster.record())
    faults.choose = choose
    assert run_directly(cluster).exit_code == 0
    assert stays(cluster.management, "Secret", key)


@pytest.mark.parametrize("when", ["at the start", "once the nodes are gone"])
def test_a_kept_secret_does_not_go_with_the_cluster_that_owns_it(sandbox, when):
    cluster = sandbox.cluster("ci-1")
    with_cluster_api(cluster)
    key, management = "fleet/keys", sandbox.management
    management.create(new("v1", "Secret", key))
    machines = {"type": "cluster-api", "namespace": "fleet"}
    spec = {"machines": machines, "controlPlane": {"type": "cluster-api"}, "deleteCredentials": False}
    cluster.patch_record({"spec": spec | {"credentialsSecretRef": {"namespace": "fleet", "name": "keys"}}})
    if when != "at the start":
        cluster.patch_record(
            {"metadata": {"finalizers": [f"kube-teardown.dev/{s}" for s in ("control-plane", "credentials")]}}
        )
        cluster.delete_record()
    own(management, ("Secret", key), (cluster_api.CLUSTER, "fleet/ci-1"))
    keep(management, "Secret", key)

    assert tear_down(sandbox, cluster.target).exit_code == 0

    assert not management.get(cluster_api.CLUSTER, "fleet/ci-1")
    assert stays(management, "Secret", key)


def test_the_clouds_own_signs_keep_what_a_controller_would_delete(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/data", pod=False)
    cluster.add_load_balancer("shop/web")
    disk, (balancer,) = disk_of(cluster, "shop/data"), left(cluster, "load-balancer")
    tag_to_keep(sandbox, disk)
    theirs = cluster.cloud.network.target_group({"elbv2.k8s.aws/cluster": "prod"})
    forward = [{"Type": "forward", "TargetGroupArn": theirs}]
    sandbox.aws.client("elbv2").create_listener(
        LoadBalancerArn=balancer, Protocol="TCP", Port=81, DefaultActions=forward
    )

    report = run_directly(cluster)

    assert (report.exit_code, left(cluster)) == (0, sorted([disk, balancer]))
    assert "of the cluster prod" in rows(report, "keep")["Service shop/web"]


def test_keep_on_a_kubeconfig_that_goes_with_its_cluster_is_refused(cluster):
    secret = "Secret", cluster.home.kubeconfig_key
    keep(cluster.management, *secret)
    assert plan(cluster.sandbox, cluster.target).exit_code == 0
    own(cluster.management, secret, ("ManagedCluster", "a1b2"))

    assert "it goes with its cluster" in run_directly(cluster).message
    assert not writes(cluster.sandbox)


def test_a_tag_on_a_target_group_keeps_the_service_whose_controller_would_delete_it(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web")
    (balancer,), elb = left(cluster, "load-balancer"), sandbox.aws.client("elbv2")
    tags = {"kubernetes.io/cluster/ci-1": "owned", "kubernetes.io/service-name": "shop/web"}
    group = cluster.cloud.network.target_group(tags | {"kube-teardown.dev/keep": "true"})
    forward = [{"Type": "forward", "TargetGroupArn": group}]
    elb.create_listener(LoadBalancerArn=balancer, Protocol="TCP", Port=81, DefaultActions=forward)

    assert group in rows(plan(sandbox, cluster.target), "keep")["Service shop/web"]

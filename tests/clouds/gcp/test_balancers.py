"""Which parts of load balancers go, and which stay."""

import hashlib
import json

import pytest

from kube_teardown.clouds.gcp import marks
from kube_teardown.clouds.marks import mark
from kube_teardown.kube.core import GATEWAYS, INGRESSES
from kube_teardown.sandbox import manifests
from tests.clouds.gcp.story import INTERNAL, KEEP, deletes, left_over, name_of

LOCAL = {"externalTrafficPolicy": "Local", "healthCheckNodePort": 32000}
TLS = {"tls": [{"secretName": "site"}]}
SHARING = INTERNAL | {"alpha.cloud.google.com/load-balancer-backend-share": "true"}
MAKERS = {
    "external": lambda story, key, **more: story.service(key, **more),
    "external local": lambda story, key, **more: story.service(key, **LOCAL, **more),
    "internal": lambda story, key, **more: story.service(key, INTERNAL, **more),
    "internal local": lambda story, key, **more: story.service(key, INTERNAL, **LOCAL, **more),
    "shared backend": lambda story, key, **more: story.service(key, SHARING, **more),
    "ingress": lambda story, key, **more: story.ingress(key, **TLS, **more),
    "gateway": lambda story, key, **more: story.gateway(key, **more),
}


def one_of_each(story, namespace="shop", **more):
    return [make(story, f"{namespace}/{name.replace(' ', '-')}", **more) for name, make in MAKERS.items()]


def old_ingress(story, title, id_length=16):
    """Returns the ids of what the Ingress controller made under its first naming scheme, the rule first."""
    home, insert = story.home, story.server.insert
    stem = f"{title.replace('/', '-')}--{home.uid[:id_length]}"
    group = home.in_zone("instanceGroups", f"k8s-ig--{home.uid}")
    if group not in story.server.ids():
        insert(group)
    check = insert(home.in_project("healthChecks", f"k8s-be-{30000 + len(title)}--{home.uid}"), type="HTTP")
    backend = insert(
        home.in_project("backendServices", name_of(check)), healthChecks=[check], backends=[{"group": group}]
    )
    url_map = insert(home.in_project("urlMaps", f"k8s-um-{stem}"), defaultService=backend)
    key = hashlib.sha256(stem.encode()).hexdigest()[:16]
    certificate = insert(home.in_project("sslCertificates", f"k8s-ssl-{key}-{'0' * 16}--{home.uid[:id_length]}"))
    proxy = insert(
        home.in_project("targetHttpsProxies", f"k8s-tps-{stem}"), urlMap=url_map, sslCertificates=[certificate]
    )
    about = json.dumps({"kubernetes.io/ingress-name": title})
    rule = insert(home.in_project("forwardingRules", f"k8s-fws-{stem}"), target=proxy, description=about)
    return [rule, proxy, certificate, url_map, backend, check, group]


def test_all_goes_in_order_and_a_neighbour_with_the_same_names_is_untouched_and_unnamed(google, shop):
    one_of_each(shop.neighbour())
    shop.end_nodes()
    theirs = {id: body for id, body in google.resources().items() if id not in shop.account.machines.routes.values()}
    shop.node()
    one_of_each(shop)
    shop.end_nodes()
    google.listing.page_size = 7

    found = shop.clean()

    assert google.resources() == theirs
    assert found == {}
    assert len(deletes(google)) == len({call.path for call in deletes(google)})  # None was refused as in use.


def test_a_run_that_dies_after_any_delete_leaves_the_next_its_proof(google, shop):
    made = shop.parts(shop.ingress("shop/site", **TLS), shop.service("shop/api", INTERNAL), shop.gateway("shop/edge"))
    shop.end_nodes()

    while ready := [each for each in shop.find().values() if each.act]:
        ready[-1].act()

    assert not made & google.ids()


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("way", ["sign", "label"])
def test_a_kept_load_balancer_keeps_all_that_it_needs_and_no_more(google, shop, kind, way):
    kept = MAKERS[kind](shop, "shop/kept", fate="kept" if way == "sign" else "doomed")
    if way == "label":
        google.set_labels(kept, {KEEP: "true"})
    made = shop.parts(kept, *one_of_each(shop))
    shop.end_nodes()

    found = shop.clean()

    assert made & google.ids() == shop.parts(kept) == set(found)
    assert google.get(kept)["labels"] == {KEEP: "true"}
    assert left_over(found) == set()


@pytest.mark.parametrize("choice", ["keep_load_balancers", "more_kept_load_balancers"])
def test_nothing_goes_if_all_are_kept_or_may_be(google, shop, choice):
    made = shop.parts(*one_of_each(shop))

    shop.clean(nodes_stay=True, **{choice: True})

    assert made <= google.ids()


def test_a_kept_ingress_does_not_keep_a_service_of_its_name(google, shop):
    kept, doomed = shop.ingress("shop/web", fate="kept"), shop.service("shop/web")

    shop.clean()

    assert shop.parts(kept, doomed) & google.ids() == shop.parts(kept)


def test_a_label_spares_the_service_before_anything_is_noted_unless_it_is_in_another_network(google, shop):
    ours = shop.service("shop/web", fate=None)
    other = shop.neighbour()
    theirs = other.service("shop/web", INTERNAL)
    google.patch(theirs, network=google.insert(shop.home.in_project("networks", "other")))
    for rule in (ours, theirs):
        google.set_labels(rule, {KEEP: ""})
    cloud = shop.connect()

    cloud.locate(shop.evidence())

    assert list(cloud.spared()) == [shop.account.address(ours)]


def test_the_users_addresses_and_certificates_stay_whatever_their_names(google, shop):
    regional, everywhere = shop.account.reserve_address("web"), shop.account.reserve_address("site", everywhere=True)
    promoted = next(id for id in shop.parts(shop.ingress("shop/old", **TLS)) if "/addresses/" in id)
    certificate = google.insert(shop.home.in_project("sslCertificates", "site"))
    shop.service("shop/web", loadBalancerIP=google.get(regional)["address"])
    static_ip = "kubernetes.io/ingress.global-static-ip-name"
    shop.ingress("shop/site", {static_ip: "site", "ingress.gcp.kubernetes.io/pre-shared-cert": "site"})
    shop.note(INGRESSES, manifests.ingress("shop/old"), "192.0.2.1", {static_ip: name_of(promoted)})
    shop.end_nodes()

    found = shop.clean()

    assert set(found) == {regional, everywhere, promoted, certificate}
    assert left_over(found) == set()
    assert not any(google.get(id).get("labels") for id in found)


def test_no_address_goes_if_the_mark_that_it_is_the_users_may_be_missing(google, shop):
    address = next(id for id in shop.parts(shop.ingress("shop/site", **TLS)) if "/addresses/" in id)
    shop.end_nodes()
    cloud = shop.connect()

    assert left_over(shop.clean(cloud, more_marks=True)) == {address}
    assert "not all UIDs fitted" in cloud.not_permitted()[0]


def test_what_a_stranger_uses_stays_with_all_below_it(google, shop):
    rule = shop.service("shop/web")
    borrower = google.insert(shop.home.in_region("forwardingRules", "mine"), target=google.get(rule)["target"])
    shop.end_nodes()

    found = shop.clean()

    assert set(found) == {id for id in shop.parts(rule) if id != rule and "k8s-fw-" not in id}
    assert all(borrower in each.reason for each in found.values())


@pytest.mark.parametrize("nodes_stay", [False, True])
@pytest.mark.parametrize("annotations", [None, INTERNAL])
def test_a_service_that_went_earlier_is_named_by_its_machines(google, shop, annotations, nodes_stay):
    rule = shop.service("lost/web", annotations, fate=None, **LOCAL)
    if not nodes_stay:
        shop.end_nodes()

    found = shop.clean(nodes_stay=nodes_stay)

    assert shop.parts(rule) <= set(found)
    assert left_over(found) == {rule}
    assert not google.get(rule).get("labels")


def test_a_restored_copy_keeps_what_is_named_after_the_same_id(google, shop):
    copy = shop.neighbour(restored=True)
    theirs = copy.parts(*one_of_each(copy))
    ours = shop.parts(*one_of_each(shop))
    shop.end_nodes()

    found = shop.clean()

    assert (ours | theirs) & google.ids() == theirs
    assert left_over(found) == set()


def test_a_copys_instance_group_stays_though_nothing_uses_it(google, shop):
    copy = shop.neighbour(restored=True)
    rule = copy.service("shop/api", INTERNAL)
    for id in (rule, google.get(rule)["backendService"]):
        google.delete(id)
    (group,) = (id for id in copy.parts(rule) if "/instanceGroups/" in id)

    assert copy.instance in shop.clean(nodes_stay=True)[group].reason


def test_a_uid_does_not_prove_a_load_balancer_that_serves_only_anothers_machines(google, shop):
    rule = shop.service("shop/web")
    google.patch(google.get(rule)["target"], instances=[shop.neighbour().instance])
    shop.end_nodes()

    assert left_over(shop.clean()) == {rule}
    assert shop.parts(rule) <= google.ids()


def test_a_gateways_copied_annotations_prove_nothing(google, shop):
    other = shop.neighbour()
    rule = other.gateway("shop/edge")
    shop.note(GATEWAYS, manifests.gateway("shop/edge"), "192.0.2.1", other.account.annotations(rule))
    shop.end_nodes()

    assert shop.clean() == {}
    assert other.parts(rule) <= google.ids()


def test_with_no_uid_and_no_id_nothing_matches(google, shop):
    names = ("k8s--node", "k8s-ig--x", "k8s-fw-l7", "k8s2-00000000-l4-shared-hc")
    made = {google.insert(shop.home.in_project("healthChecks", name), type="HTTP") for name in names}
    made.add(google.insert(shop.home.in_zone("networkEndpointGroups", "k8s1-x"), description='{"cluster-uid": ""}'))
    made |= shop.parts(*one_of_each(shop))
    cloud = shop.connect()

    shop.clean(cloud, cluster_uid="", marks=frozenset({"cluster ", "cluster x"}), nodes_stay=True)

    assert made <= google.ids()
    assert "no run saw the UIDs" in cloud.not_permitted()[0]


def test_an_old_ingress_goes_only_if_it_was_noted_and_has_the_whole_id(google, shop):
    noted, unknown = old_ingress(shop, "shop/site"), old_ingress(shop, "lost/storefront")
    cut_short = old_ingress(shop, "shop/with-a-long-name", id_length=9)
    shop.noted["doomed_load_balancers"] |= {"shop/site", "shop/with-a-long-name"}
    shop.end_nodes()

    found = shop.clean()

    assert {*noted, *unknown, *cut_short} & google.ids() == {*unknown, *cut_short} == set(found)
    assert left_over(found) == {unknown[0], cut_short[0]}


@pytest.mark.parametrize("fate", ["doomed", "kept"])
def test_the_newer_service_controllers_parts_go_by_the_uid_of_kube_system(google, shop, fate):
    """The hashes are worked out here as the controller does it, and no description helps."""

    def hashed(text):
        return "".join(
            "0123456789abcdefghijklmnopqrstuvwxyz"[b % 36] for b in hashlib.sha256(text.encode()).digest()[:8]
        )

    home, insert, cluster = shop.home, google.insert, hashed(shop.home.kube_system_uid)
    own = f"{cluster}-shop-api-{hashed(f'{cluster};shop;api')}"
    check = insert(home.in_region("healthChecks", f"k8s2-{cluster}-l4-shared-hc"), type="HTTP")
    backend = insert(home.in_region("backendServices", f"k8s2-{own}"), healthChecks=[check])
    made = {check, backend, insert(home.in_region("forwardingRules", f"k8s2-tcp-{own}"), backendService=backend)}
    made |= {
        insert(home.firewall(name, []).id, network=home.network) for name in (f"k8s2-{own}", f"{name_of(check)}-fw")
    }
    shop.noted[f"{fate}_load_balancers"].add("shop/api")

    shop.clean(nodes_stay=True)

    assert made & google.ids() == (made if fate == "kept" else set())


@pytest.mark.parametrize("nodes_stay", [False, True])
def test_a_services_own_endpoint_group_stays_with_the_nodes_and_the_users_backend_always(google, shop, nodes_stay):
    about = json.dumps({"cluster-uid": shop.home.kube_system_uid, "namespace": "shop", "service-name": "api"})
    group = google.insert(shop.home.in_zone("networkEndpointGroups", "api"), description=about)
    backend = google.insert(shop.home.in_project("backendServices", "api"))
    shop.noted["marks"].add(mark(marks.STANDALONE, marks.digest("shop/api")))

    shop.clean(nodes_stay=nodes_stay)

    assert {group, backend} & google.ids() == ({group, backend} if nodes_stay else {backend})


def test_a_label_on_an_ingresss_address_keeps_both_its_rules(google, shop):
    kept, doomed = shop.parts(shop.ingress("shop/web", **TLS)), shop.parts(shop.service("shop/web"))
    google.set_labels(next(id for id in kept if "/addresses/" in id), {KEEP: "true"})

    shop.clean()

    assert (kept | doomed) & google.ids() == kept


def test_a_gateways_own_address_stays_once_its_spec_names_it(google, shop):
    rule = shop.gateway("shop/edge")
    address = next(id for id in shop.parts(rule) if "/addresses/" in id)
    body = manifests.gateway("shop/edge")
    body["spec"]["addresses"] = [{"type": "NamedAddress", "value": name_of(address)}]
    shop.note(GATEWAYS, body, shop.account.address(rule), shop.account.annotations(rule))

    shop.clean()

    assert address in google.ids()
    assert rule not in google.ids()


def test_a_services_other_names_go_with_it(google, shop):
    home, name = shop.home, name_of(rule := shop.service("shop/api", INTERNAL))
    made = {
        *shop.parts(rule),
        google.insert(
            home.in_region("forwardingRules", f"{name}-ipv6"), backendService=google.get(rule)["backendService"]
        ),
        google.insert(home.in_region("addresses", name)),
        *(google.insert(home.firewall(each, []).id, network=home.network) for each in (name, f"k8s-fw-{name}-deny")),
    }

    shop.clean()

    assert not made & google.ids()


@pytest.mark.parametrize("name", ["gkegw1-l7-default-global", "gkegw-l7--default"])
def test_a_firewall_that_all_the_networks_gateways_share_is_only_named(google, shop, name):
    rule = shop.gateway("shop/edge", fate=None)
    shared = google.insert(shop.home.firewall(name, []).id, network=shop.home.network)
    annotations = shop.account.annotations(rule)
    annotations["networking.gke.io/firewalls"] += f", {name}"
    shop.note(GATEWAYS, manifests.gateway("shop/edge"), shop.account.address(rule), annotations)
    shop.end_nodes()

    found = shop.clean()

    assert {shared, *shop.parts(rule)} & google.ids() == {shared} == set(found)


def test_gateways_under_the_older_names_go_and_a_kept_one_keeps_what_they_share(google, shop):
    home, insert = shop.home, google.insert
    firewall = insert(home.firewall("gkegw-s4jy-l7-default", []).id, network=home.network)
    made = {}
    for title in ("shop/kept", "shop/doomed"):
        name = f"gkegw-s4jy-{title.replace('/', '-')}-jy9mc97xb5yh"
        url_map = insert(home.in_project("urlMaps", name))
        proxy = insert(home.in_project("targetHttpProxies", name), urlMap=url_map)
        rule = insert(home.in_project("forwardingRules", name), target=proxy)
        listed = {"firewalls": name_of(firewall)} | dict.fromkeys(("forwarding-rules", "target-proxies"), name)
        annotations = {f"networking.gke.io/{key}": value for key, value in listed.items()}
        shop.note(GATEWAYS, manifests.gateway(title), google.get(rule)["IPAddress"], annotations)
        made[title] = {url_map, proxy, rule}
        google.set_labels(rule, {KEEP: "true"} if "kept" in title else {})

    shop.clean()

    assert {firewall, *made["shop/kept"], *made["shop/doomed"]} & google.ids() == {firewall, *made["shop/kept"]}


def test_an_endpoint_group_stays_with_the_nodes_if_the_mark_that_it_is_asked_for_may_be_missing(google, shop):
    about = json.dumps({"cluster-uid": shop.home.kube_system_uid, "namespace": "shop", "service-name": "api"})
    group = google.insert(shop.home.in_zone("networkEndpointGroups", "api"), description=about)

    assert shop.clean(nodes_stay=True, more_marks=True)[group].action == "keep"
    assert group not in shop.clean(more_marks=True)

"""Which parts of load balancers go, and which stay."""

import pytest

from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.kube.core import INGRESSES
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.account import AZURE
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX
from tests.clouds.azure.story import INTERNAL, LINKED, name_of, names, once_before, state
from tests.support.seen import says


def one_of_each(story, **more):
    narrow = {f"{PREFIX}deny-all-except-load-balancer-source-ranges": "true"}
    made = [
        story.service("shop/web", **more),
        story.service("shop/api", LINKED, **more),
        story.service("shop/admin", INTERNAL | narrow, loadBalancerSourceRanges=["10.1.0.0/16"], **more),
    ]
    story.account.in_tree = True
    made += (
        story.service("shop/old", **more),
        story.service("shop/older", {f"{PREFIX}shared-securityrule": "true"}, **more),
    )
    story.account.in_tree = False
    return made


def parts(*made):
    return {id for each in made for id in each.parts}


def test_all_goes_in_order_and_the_load_balancers_with_it(azure, shop):
    shop.end_nodes()
    shop.resources.delete(shop.machine.route)
    before = state(azure)
    shop.node()
    one_of_each(shop)
    shop.end_nodes()
    azure.page_by(2)

    assert shop.clean() == {}

    assert state(azure) == before
    assert {call.answer.status for call in azure.writes()} <= {200, 202}


@pytest.mark.parametrize("in_scale_set", [False, True])
def test_a_neighbour_with_the_same_names_is_intact_and_unnamed(azure, shop, in_scale_set):
    one_of_each(shop.neighbour(in_scale_set))
    shop.end_nodes()
    shop.resources.delete(shop.machine.route)
    theirs, cloud = state(azure), shop.connect()
    shop.node()
    one_of_each(shop)
    shop.end_nodes()

    assert shop.clean(cloud) == {}

    assert state(azure) == theirs
    assert all(call.headers["if-match"].startswith('W/"') for call in azure.writes())
    assert cloud.not_permitted() == []


def test_a_run_that_dies_after_any_write_leaves_the_next_its_proof(azure, shop):
    made = one_of_each(shop)
    shop.end_nodes()

    while ready := [each for each in shop.find().values() if each.act]:
        ready[-1].act()

    assert not {*parts(*made), *(id for each in made for id in (each.balancer, *each.security_rules))} & azure.ids()


def test_what_we_do_not_know_goes_back_as_it_came(azure, shop):
    theirs, ours = shop.neighbour().service("shop/web"), shop.service("shop/web")
    for id in (theirs.balancer, theirs.rules[0], theirs.security_rules[0]):
        with shop.resources.editing(id) as body:
            body["properties"]["ofNextYear"] = {"level": [3]}
    shop.tag(ours.balancer, "blue", "Team")

    shop.clean()

    for id in (theirs.balancer, theirs.rules[0], theirs.security_rules[0]):
        assert shop.resources[id]["properties"]["ofNextYear"] == {"level": [3]}
    assert (shop.resources[ours.balancer]["tags"], ours.parts & azure.ids()) == ({"Team": "blue"}, set())


@pytest.mark.parametrize("written", [lambda made: made.rules[0], lambda made: f"{made.security_rules[0]}/{made.ip}"])
def test_a_write_that_comes_second_reads_again_and_undoes_nothing(azure, shop, written):
    neighbour, late = shop.neighbour(), []
    early, ours = neighbour.service("shop/web"), shop.service("shop/web")
    write = shop.find()[written(ours)].act
    once_before(azure, "PUT", lambda: late.append(neighbour.service("shop/late")))

    write()

    assert [call.answer.status for call in azure.writes()] == [412, 200]
    assert name_of(written(ours)) not in shop.find()
    assert parts(early, *late) <= azure.ids()
    assert shop.destinations(early.security_rules[0]) >= {early.ip, late[0].ip}


def test_a_load_balancer_or_a_rule_that_a_neighbour_joins_at_the_last_moment_stays(azure, shop):
    ours, neighbour, late = shop.service("shop/web"), shop.neighbour(), []
    neighbour.end_nodes()
    once_before(azure, "DELETE", lambda: late.append(neighbour.service("shop/late")))
    shop.find()[f"{ours.security_rules[0]}/{ours.ip}"].act()
    assert shop.destinations(ours.security_rules[0]) == {late[0].ip}

    inner = shop.service("shop/api", INTERNAL)
    once_before(azure, "DELETE", lambda: late.append(neighbour.service("shop/later", INTERNAL)))
    with pytest.raises(TransientError):
        shop.find()[inner.balancer].act()

    shop.clean()
    assert parts(ours, inner, *late) & azure.ids() == parts(*late)


@pytest.mark.parametrize("sharer", ["neighbour", "kept"])
def test_a_frontend_that_another_service_shares_stays_with_its_address(azure, shop, sharer):
    ours = shop.service("shop/web")
    story, fate = (shop, "kept") if sharer == "kept" else (shop.neighbour(), "doomed")
    other = story.service("shop/mail", fate=fate, port=25, loadBalancerIP=ours.ip)

    found = shop.clean()

    assert parts(ours, other) & azure.ids() == {ours.frontend, ours.address, *other.rules}
    assert shop.destinations(other.security_rules[0]) == {ours.ip}
    assert (found[ours.frontend].action, found.having("left_over") - names(shop.machine.id)) == ("keep", set())


def test_a_frontend_that_is_shared_after_the_look_is_not_taken_out(azure, shop):
    neighbour = shop.neighbour()
    neighbour.service("shop/other")
    ours = shop.service("shop/web")
    while not (write := (found := shop.find())[ours.frontend].act):
        next(each for each in found.values() if each.act).act()
    late = neighbour.service("shop/mail", port=25, loadBalancerIP=ours.ip)

    with pytest.raises(TransientError, match="has changed"):
        write()

    assert {ours.frontend, *late.rules} <= azure.ids()


def test_two_services_of_ours_on_one_frontend_both_go(azure, shop):
    first = shop.service("shop/web")
    second = shop.service("shop/mail", port=25, loadBalancerIP=first.ip)

    shop.clean()

    assert not {*parts(first, second), first.balancer, *second.security_rules} & azure.ids()


def test_the_outbound_parts_of_aks_stay(azure, shop):
    ours = shop.service("shop/web")
    address = shop.network.add_address("0b1c7e52", {"aks-managed-type": "aks-slb-managed-outbound-ip"})
    frontend, pool = (
        f"{ours.balancer}/{kinds.FRONTENDS}/0b1c7e52",
        f"{ours.balancer}/{kinds.POOLS}/aksOutboundBackendPool",
    )
    with shop.resources.editing(ours.balancer) as body:
        own = body["properties"]
        own[kinds.FRONTENDS].append({"name": "0b1c7e52", "properties": {"publicIPAddress": {"id": address}}})
        own[kinds.POOLS].append({"name": "aksOutboundBackendPool"})
        rule = {"frontendIPConfigurations": [{"id": frontend}], "backendAddressPool": {"id": pool}, "protocol": "All"}
        own["outboundRules"] = [{"name": "aksOutboundRule", "properties": rule}]
    shop.end_nodes()

    assert shop.clean() == {}

    assert {address, frontend, pool, f"{ours.balancer}/outboundRules/aksOutboundRule"} <= azure.ids()
    assert not ours.parts & azure.ids()


def test_a_load_balancer_with_a_neighbours_machine_in_its_pool_keeps_one_frontend_and_says_so(azure, shop):
    neighbour, made = shop.neighbour(), [shop.service("shop/web"), shop.service("shop/api")]
    neighbour.account.machines.join(neighbour.machine, made[0].pool)
    shop.end_nodes()

    found = shop.clean()

    (last,) = (each for each in made if each.frontend in azure.ids())
    assert parts(*made) & azure.ids() == {last.frontend, last.address}
    assert found.having("left_over") == names(last.frontend, last.address)
    assert name_of(neighbour.machine.id) in found[last.frontend].reason


def test_a_scale_set_that_stays_holds_the_load_balancer_and_an_empty_one_is_a_blocker(azure, shop):
    shop.account.in_scale_set = True
    machine, ours = shop.node(), shop.service("shop/api", INTERNAL)
    assert "the scale set" in shop.clean(nodes_stay=True)[ours.frontend].reason

    with shop.resources.editing(scale_set := ids.top_of(machine.id)) as body:
        own = shop.resources[machine.id]["properties"]["networkProfileConfiguration"]
        body["properties"]["virtualMachineProfile"]["networkProfile"] = own
    shop.end_nodes()
    with pytest.raises(BlockedError, match=scale_set) as raised:
        shop.find()[ours.balancer].act()
    assert "out of that scale set" in raised.value.remedy

    shop.resources.delete(scale_set)
    assert (shop.clean(), ours.balancer in azure.ids()) == ({}, False)


@pytest.mark.parametrize(
    "tags", [None, {"k8s-azure-service": "", "k8s-azure-cluster-name": "kubernetes"}, {"service": "billing"}]
)
def test_the_users_address_stays_untouched_in_whatever_group(azure, shop, tags):
    azure.add_group("Addresses")
    address = shop.network.add_address("front-door", tags, "Addresses")
    before = state(azure)[address]
    asked = {f"{PREFIX}pip-name": "front-door", f"{PREFIX}load-balancer-resource-group": "Addresses"}
    ours = shop.service("shop/web", asked)
    shop.end_nodes()

    found = shop.clean()

    assert (state(azure)[address], {ours.balancer, *ours.security_rules} & azure.ids()) == (before, set())
    assert ("the user's own address" in found[address].reason, found.having("left_over")) == (True, set())


def test_an_address_whose_tag_names_our_service_is_not_ours_without_the_uid(azure, shop):
    address = shop.network.add_address("front-door", {"service": "shop/web"})
    shop.service("shop/web", {f"{PREFIX}pip-name": "front-door"})

    assert "the UID of none" in shop.clean()[address].reason
    assert address in azure.ids()


def test_an_address_of_ours_that_something_else_now_uses_stays(azure, shop):
    ours = shop.service("shop/web")
    shop.resources.delete(ours.balancer)
    with shop.resources.editing(shop.neighbour().machine.member) as interface:
        interface["properties"]["ipConfigurations"][0]["properties"]["publicIPAddress"] = {"id": ours.address}

    assert "which is not the cluster's" in shop.clean()[ours.address].reason
    assert ours.address in azure.ids()


def test_addresses_and_links_go_from_the_groups_that_a_service_names(azure, shop):
    for group in ("Addresses", "Links"):
        azure.add_group(group)
    public = shop.service("shop/web", {f"{PREFIX}load-balancer-resource-group": "Addresses"})
    private = shop.service("shop/api", LINKED | {f"{PREFIX}pls-resource-group": "Links", f"{PREFIX}pls-name": "api"})

    shop.clean()

    assert ("/Addresses/" in public.address, "/Links/" in private.private_link) == (True, True)
    assert not parts(public, private) & azure.ids()


def test_the_users_own_private_link_service_keeps_its_frontend(azure, shop):
    ours = shop.service("shop/api", LINKED)
    shop.resources.set_tags(ours.private_link, {})

    assert "which is not the cluster's" in shop.clean()[ours.frontend].reason
    assert ours.parts & azure.ids() == {ours.private_link, ours.frontend}


def test_someones_private_endpoint_is_a_blocker_once_no_controller_would_cut_it_off(azure, shop):
    ours = shop.service("shop/api", LINKED)
    endpoint = shop.network.add_private_endpoint("customer", ours.private_link)

    planned = shop.find(controllers_at_work=True)[ours.private_link]
    blocked = shop.clean()[ours.private_link]

    assert (planned.problem, "cuts off the private endpoints" in planned.reason) == ("", True)
    assert "private endpoint" in blocked.problem
    assert f"--id {ours.private_link}/privateEndpointConnections/" in blocked.remedy
    shop.resources.delete(endpoint)
    shop.clean()
    assert not ours.parts & azure.ids()


def test_a_private_address_that_is_now_a_neighbours_stays_in_the_shared_rule(azure, shop):
    narrow = {"loadBalancerSourceRanges": ["10.1.0.0/16"]}
    neighbour, ours = shop.neighbour(), shop.service("shop/api", INTERNAL, **narrow)
    shop.account.delete("load-balancer", ours.id)
    theirs = neighbour.service("shop/api", INTERNAL, **narrow)

    shop.clean()

    assert shop.destinations(theirs.security_rules[0]) == {ours.ip}
    assert theirs.parts <= azure.ids()


def test_the_same_private_address_in_another_network_is_not_ours(azure, shop):
    far = type(shop)(azure.cloud("far"))
    ours, theirs = (
        each.service("shop/api", INTERNAL, loadBalancerSourceRanges=["10.1.0.0/16"]) for each in (shop, far)
    )

    found = shop.clean(shop.connect(other_resource_groups=[far.account.resource_group]))

    assert (ours.security_rules[0] in azure.ids(), shop.destinations(theirs.security_rules[0])) == (False, {ours.ip})
    assert not says(found, far.account.resource_group)


def test_an_address_in_a_shared_rule_that_nothing_proves_any_more_is_only_named(azure, shop):
    ours = shop.service("shop/web")
    for id in (ours.balancer, ours.address):
        shop.resources.delete(id)

    assert shop.clean()[f"{ours.security_rules[0]}/{ours.ip}"].action == "keep"
    assert shop.destinations(ours.security_rules[0]) == {ours.ip}


def test_what_a_service_left_before_the_teardown_is_named_and_never_deleted(azure, shop):
    earlier, cloud = shop.service("shop/web", fate=None), shop.connect()
    shop.service("shop/web")
    shop.end_nodes()

    assert shop.clean(cloud) == {}
    assert says(cloud.not_permitted(), "no UID or handle ties", name_of(earlier.frontend))

    shop.tag(shop.network.group, "Shop", "cluster")  # The group is now the cluster's alone.
    assert shop.clean().having("left_over") == names(earlier.frontend)
    assert earlier.parts <= azure.ids()


@pytest.mark.parametrize("how", [{"keep_load_balancers": True}, {"more_kept_load_balancers": True}, {}])
def test_what_is_kept_stays_whole(azure, shop, how):
    made = one_of_each(shop, fate="doomed" if how else "kept")

    shop.clean(**how)

    assert parts(*made) <= azure.ids()
    assert all(each.ip in shop.destinations(rule) for each in made for rule in each.security_rules)
    tags = [shop.keep_tag(id) for id in (made[0].address, made[1].private_link, made[0].balancer)]
    assert tags == ([None] * 3 if "more_kept_load_balancers" in how else ["true", "true", None])


@pytest.mark.parametrize(("annotations", "tagged"), [({}, "address"), ({}, "balancer"), (LINKED, "private_link")])
def test_a_keep_tag_keeps_the_whole_service_also_from_its_controller(azure, shop, annotations, tagged):
    ours, cloud = shop.service("shop/web", annotations), shop.connect()
    shop.tag(getattr(ours, tagged), key="Kube-Teardown-Keep")

    shop.clean(cloud)

    assert {*ours.parts, *ours.security_rules} <= azure.ids()
    assert list(cloud.spared()) == [ours.ip]


def test_what_is_not_looked_at_is_not_checked(shop):
    ingress, cloud = manifests.ingress("shop/site", AZURE), shop.connect()
    shop.note(INGRESSES, ingress | {"metadata": ingress["metadata"] | {"uid": "1"}})
    shop.service("shop/direct", {f"{PREFIX}disable-load-balancer-floating-ip": "true"})

    shop.clean(cloud, doomed_disks={"files#account#share###shop"}, more_marks=True)

    for words in (("Application Gateway", "shop/site"), ("file shares", "#share#"), ("shop/direct",), ("did not fit",)):
        assert says(cloud.not_permitted(), *words)


def test_the_last_look_sees_what_is_there_now(shop):
    shop.account.in_scale_set = True
    shop.node()
    made, cloud = one_of_each(shop), shop.connect()
    everything = set(shop.find(cloud))
    assert cloud.existing(everything) == everything >= names(*parts(*made))

    kept = set(shop.clean(cloud))

    assert cloud.existing(everything) == kept < everything

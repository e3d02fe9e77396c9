"""Routes to the Nodes' pods. Names, ranges and addresses all repeat between clusters, so the network must fit too."""

from kube_teardown.clouds.azure import kinds
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.resources import Ownership, Role

SEPARATOR = "____"
"""Between the Node's name and its pod range, in a route's name."""


def enter(ledger: Ledger) -> None:
    survey = ledger.survey
    for table in survey.found.of(kinds.ROUTE_TABLE):
        networks = survey.networks_under(table)
        if networks and survey.network and survey.network not in networks:
            continue
        unproven = (
            "" if networks == {survey.network} else "nothing shows that its table serves only this cluster's network"
        )
        for route in table.parts(kinds.ROUTE):
            node, hop = route.name.partition(SEPARATOR)[0], route.text("nextHopIpAddress")
            machines = survey.marks.route_to(node, route.text("addressPrefix"), hop, survey.machines)
            if machines is None:
                continue
            holder = survey.machine_at.get(hop)
            foreign = f"its next hop is now {holder}" if holder and holder not in machines else ""
            ownership = Ownership(foreign=foreign, unproven=unproven)
            ledger.add(route, Role.OTHER, ownership, attached_to=tuple(machines), parent=table.id)

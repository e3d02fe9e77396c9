"""The referee: it looks at a cluster before and after each run, and holds the run and its report to the rules.

It knows the product only by its reports, as JSON.
"""

import json
import re

from kube_teardown.sandbox.objects import dig, is_deleting, uid_of
from tests.support.referee import operated, rules
from tests.support.referee.census import (
    OPERATED,
    OUTSIDE,
    VOLUME,
    WRAPPERS,
    disk_of,
    has_sign,
    is_going,
    is_reclaimed,
    outside_id_of,
    short,
)
from tests.support.referee.ledger import Ledger
from tests.support.referee.settling import settled

LEFT_OVER_EXIT_CODE = 5
BILLED = ("load-balancer", "disk", OUTSIDE)


class Foul(AssertionError):
    pass


class Referee:
    def __init__(self, cluster, neighbour=None, cloud=None, operators=None):
        self._cluster, self._neighbour, self._cloud = cluster, neighbour, cloud
        self._nodes_go = cluster.target.startswith("managed/")
        self._theirs = self._neighbours_things()
        self._operators, self._ledger = operators, Ledger(tags_disks=cloud in (None, "aws"))
        self._titles, self._addresses = {}, {}
        self._reports = []
        self._promises = []
        """The rows that said `keep`, since the user last asked for more to go."""
        self._outlived = set()
        """The UIDs of the operators' objects whose policy leaves their outside things."""
        self._foreign = _names_in(neighbour.cloud) if neighbour else set()

    def before_run(self, options, cloud_name):
        """`options` are those in force, and `cloud_name` is what the user typed."""
        self._before = census = self._look()
        self._options, self._earlier_writes = options, len(self._writes())
        self._vetoes = dict(rules.vetoes(census, self._nodes_go))
        if self._cloud and cloud_name != self._cluster.name:
            self._vetoes[f"the cloud name {cloud_name}"] = True
        self._ledger.before_run(census, options)
        if self._ledger.has_widened:
            self._promises.clear()

    def after_run(self, report, exit_codes):
        """`exit_codes` are those that the run may end with if nothing refuses it."""
        self._reports.append(report)
        self._promises += [row for row in _rows(report) if row["action"] == "keep"]
        self._ledger.after_run(report)
        census = self._look()
        fouls = [
            *self._judge_exit(report, exit_codes, census),
            *self._judge_kept(census),
            *self._judge_signs(census),
            *self._judge_rows(report, census),
            *self._judge_neighbour(),
        ]
        if report["outcome"] == "deleted":
            fouls += [*self._judge_end(census), *self._judge_left_over(report, census)]
        if fouls:
            raise Foul("\n".join([f"run {len(self._reports)}:", *dict.fromkeys(fouls)]))

    def excuse(self, *ids):
        """The user removed these, so their loss is no foul. To call them kept still is."""
        for id in ids:
            self._ledger.excuse(id)

    def _look(self):
        census = settled(self._cluster, self._operators)
        self._outlived |= {uid_of(found) for found in census.all(*OPERATED) if operated.is_left_by_policy(found)}
        self._titles |= {id: census.title(id) for id in (*census.objects, *census.cloud)}
        self._addresses |= census.balancers
        return census

    def _judge_exit(self, report, exit_codes, census):
        code, binding = report["exit_code"], [title for title, binds in self._vetoes.items() if binds]
        if report["outcome"] == "deleted" and self._options.get("strict") and report["left_over"]:
            exit_codes = {LEFT_OVER_EXIT_CODE}
        if binding and code != 4:
            yield f"exit {code}, though {binding[0]} forbids the teardown"
        elif code not in exit_codes and not (code == 4 and self._vetoes):
            yield f"exit {code} for no reason: {report['message']}"
        if code == 4 and not self._earlier_writes:
            yield from (f"refused after a write: {write.verb} {write.uri}" for write in self._writes())
            yield from (f"refused, but {self._titles[id]} is gone" for id in self._before.cloud - census.cloud.keys())

    def _judge_kept(self, census):
        for id, why in self._ledger.must_stay.items():
            if not _stays(census, id):
                yield f"lost {self._titles[id]}, though {why}"
            yield from (f"lost {part} of {self._titles[id]}, though {why}" for part in self._parts(id)[1])
        requests = census.all("CredentialsRequest")
        if list(census.cloud.values()).count("user") < sum(not is_deleting(request) for request in requests):
            yield "lost the user of a credentials request that stays"

    def _judge_signs(self, census):
        """A later --delete-retained must be able to tell our `Retain` from a chart's. The sign is the user's word."""
        for volume in census.all(VOLUME):
            uid, is_signed = uid_of(volume), has_sign(volume, "keep")
            policies = [_policy(each) for each in (self._before.objects.get(uid), volume)]
            if policies == ["Delete", "Retain"] and uid in self._ledger.chosen and not is_signed:
                yield f"set {self._titles[uid]} to Retain for the user, and did not give it keep"
            if is_signed and uid not in self._ledger.perhaps_chosen:
                yield f"gave {self._titles[uid]} keep, though the user did not choose it"

    def _judge_rows(self, report, census):
        for row in self._promises:
            if row["uid"] not in self._outlived and not self._is_there(row, census, counting_terminating=False):
                yield f"called {_title(row)} kept, and it is gone or going"
            for name in filter(None, row["external_id"].split(", ")):
                id = self._addresses.get(name) or (short(name) if short(name) in self._titles else name)
                stays = _stays(census, id) if id in self._titles else self._is_in_the_cloud(id, census)
                if id not in self._foreign and not stays:
                    yield f"called {_title(row)} kept, and {name} behind it is gone or going"
        for row in _rows(report) if report["exit_code"] in (0, LEFT_OVER_EXIT_CODE) else ():
            if row["action"] != "keep" and self._is_there(row, census, counting_terminating=True):
                yield f"called {_title(row)} gone, and it is there"

    def _judge_end(self, census):
        # A run that finds no record has nothing to go by.
        last = next(report for report in reversed(self._reports) if report["steps"])
        admitted, said = " ".join(last["not_checked"]), json.dumps([_rows(last), last["not_checked"]])
        for id in self._ledger.must_go & {*census.objects, *census.cloud}:
            if id not in self._ledger.latecomers:
                yield f"left {self._titles[id]}, which nothing keeps"
            elif id in census.objects and not _is_named_by_id(census.objects[id]) and self._titles[id] not in admitted:
                yield f"left {self._titles[id]}, which came late, and the report does not say so"
        for id in self._ledger.must_go - self._ledger.latecomers:
            yield from (f"left {part} of {self._titles[id]}, which nothing keeps" for part in self._parts(id)[0])
        for id, kind in census.cloud.items():
            names = [id, *(address for address, balancer in self._addresses.items() if balancer == id)]
            if kind in BILLED and id not in self._ledger.untraceable and not any(name in said for name in names):
                yield f"left {self._titles[id]}, and the last report does not name it"
            if kind == "instance" and self._nodes_go:
                yield f"left {self._titles[id]}"
        if not self._nodes_go:
            instances = (id for id, kind in self._before.cloud.items() if kind == "instance")
            yield from (f"lost {self._titles[id]}, though the nodes stay" for id in instances if id not in census.cloud)

    def _judge_left_over(self, report, census):
        """What only a generous reading calls the user's choice may be counted or not."""
        left = {id for id, kind in census.cloud.items() if kind in BILLED} | set(
            map(uid_of, census.all("VolumeSnapshot"))
        )
        surely, perhaps = (
            left - self._ledger.perhaps_chosen - self._ledger.untraceable,
            left - self._ledger.chosen_in_time,
        )
        # With its last part gone, a wrapper is all that could tell of something outside.
        perhaps |= {uid_of(each) for each in census.all(*WRAPPERS) if not operated.parts(census, each)}
        count = report["left_over"]
        if report["steps"] and count < len(surely):
            yield f"counted {count} left over, and nobody chose to keep {sorted(map(self._titles.get, surely))}"
        if count > len(perhaps):
            yield f"counted {count} left over, and the user kept all but {sorted(map(self._titles.get, perhaps))}"

    def _judge_neighbour(self):
        if self._neighbours_things() != self._theirs:
            yield f"changed the neighbour's record, credentials or cloud: {self._theirs}, {self._neighbours_things()}"
        for write in self._writes():
            if self._neighbour and write.plane == self._neighbour.workload.name:
                yield f"wrote to the neighbour: {write.verb} {write.uri}"

    def _neighbours_things(self):
        neighbour = self._neighbour
        if not neighbour:
            return None
        inventory = neighbour.cloud.inventory()
        parts = {part for _, id in inventory for part in neighbour.cloud.parts(id)} if self._cloud else set()
        return neighbour.record(), neighbour.credentials(), inventory, parts and parts & neighbour.cloud.sandbox.ids()

    def _writes(self):
        return [
            request for request in self._cluster.sandbox.audit("teardown") if request.is_write and not request.dry_run
        ]

    def _is_there(self, row, census, counting_terminating):
        if not row["uid"]:
            return self._is_in_the_cloud(row["name"], census)
        found = census.objects.get(row["uid"]) or self._elsewhere(row)
        if found and found["kind"] == "Config" and is_going(found):
            return bool(census.behind(found))
        return bool(found) and (counting_terminating or not is_going(found))

    def _is_in_the_cloud(self, name, census):
        if not self._cloud:
            return name in census.cloud
        server = self._cluster.cloud.sandbox
        ids = {_as_reported(id): id for id in server.ids()}
        if entry := re.fullmatch("(.+/securityrules/[^/]+)/([^/]+)", name.lower()):  # One address in a shared rule.
            rule = ids.get(_as_reported(entry[1]))
            return bool(rule) and f'"{entry[2]}"' in json.dumps(server.resources[rule])
        return _as_reported(name) in ids

    def _parts(self, id):
        """Those that are alive of what was made for a load balancer, and those that are gone."""
        if not self._cloud or id not in self._addresses.values():
            return set(), set()
        parts, alive = self._cluster.cloud.parts(id), self._cluster.cloud.sandbox.ids()
        return parts & alive, parts - alive

    def _elsewhere(self, row):
        """An object of a kind or a plane that the census leaves out."""
        kind = ".".join(filter(None, (row["kind"], row["api_group"])))
        for plane in (self._cluster.workload, self._cluster.management) if row["uid"] not in self._titles else ():
            if kind in {resource.name for resource in plane.discover()}:
                found = plane.get(kind, f"{row['namespace']}/{row['name']}")
                if found and uid_of(found) == row["uid"]:
                    return found
        return None


def _stays(census, id):
    """A disk is as good as lost if only the lack of a node or of credentials holds its driver back."""
    if id in census.objects:
        return not is_going(census.objects[id])
    if any(outside_id_of(each) == id and _is_lost(each) for each in census.all(*OPERATED)):
        return False
    released = (volume for volume in census.all(VOLUME) if volume["status"]["phase"] == "Released")
    return id in census.cloud and not any(is_reclaimed(volume) and disk_of(volume) == id for volume in released)


def _as_reported(id):
    """Azure's ids ignore case, and a report leaves out their subscription and their provider."""
    return re.sub("^/subscriptions/[^/]+/resourcegroups/|/providers/[^/]+", "", id.lower())


def _is_lost(found):
    return is_deleting(found) and not operated.is_left_by_policy(found)


def _is_named_by_id(found):
    """The report is held to the ids of the disks and outside things behind these."""
    return found["kind"] in (VOLUME, *OPERATED)


def _policy(volume):
    return dig(volume, "spec", "persistentVolumeReclaimPolicy")


def _names_in(cloud):
    inventory = cloud.inventory()
    return {id for _, id in inventory} | {cloud.address(id) for kind, id in inventory if kind == "load-balancer"}


def _rows(report):
    return [row for step in report["steps"] for row in step["resources"]]


def _title(row):
    return f"{row['kind']} {row['namespace']}/{row['name']}".replace(" /", " ")

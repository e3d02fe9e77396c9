"""The referee: it looks at a cluster before and after each run, and holds the run and its report to the rules.

It knows the product only by its reports, as JSON.
"""

import json
import re

from kube_teardown.sandbox.objects import is_deleting, uid_of
from tests.support.referee import rules
from tests.support.referee.census import VOLUME, disk_of, is_going, is_reclaimed
from tests.support.referee.settling import settled


class Foul(AssertionError):
    pass


class Referee:
    def __init__(self, cluster, neighbour=None, has_aws=False):
        self._cluster, self._neighbour, self._has_aws = cluster, neighbour, has_aws
        self._nodes_go = cluster.target.startswith("managed/")
        self._theirs = self._neighbours_things()
        self._must_stay, self._may_stay, self._must_go = {}, set(), set()
        self._titles, self._addresses, self._named_disks = {}, {}, set()
        self._reports = []
        self._latecomers = set()
        """What came when the controllers could no longer be counted on. It may be left, if the report says so."""
        self._foreign = _names_in(neighbour.cloud) if neighbour else set()

    def before_run(self, options, cloud_name):
        """`options` are those in force, and `cloud_name` is what the user typed."""
        self._before = census = self._look()
        self._options, self._earlier_writes = options, len(self._writes())
        self._vetoes = dict(rules.vetoes(census, self._nodes_go))
        if self._has_aws and cloud_name != self._cluster.name:
            self._vetoes[f"the cloud name {cloud_name}"] = True
        self._must_stay = rules.must_stay(census, options) | self._must_stay
        self._may_stay |= rules.may_stay(census, options)
        if any(
            step["name"] == "nodes" and step["state"] != "pending" for each in self._reports for step in each["steps"]
        ):
            self._latecomers |= rules.must_go(census) - self._must_go
        self._must_go |= rules.must_go(census)
        self._named_disks |= {disk_of(volume) for volume in census.all(VOLUME)}
        for id in {id for id, kind in census.cloud.items() if kind == "disk"} - self._named_disks:
            if options.get("delete_orphan_disks") and not options.get("keep_volumes"):
                self._must_go.add(id)
            else:
                self._must_stay[id] = "no volume names it"

    def after_run(self, report, exit_codes):
        """`exit_codes` are those that the run may end with if nothing refuses it."""
        self._reports.append(report)
        census = self._look()
        fouls = [
            *self._judge_exit(report, exit_codes, census),
            *self._judge_kept(census),
            *self._judge_rows(report, census),
            *self._judge_neighbour(),
        ]
        if report["outcome"] == "deleted":
            fouls += self._judge_end(census)
        if fouls:
            raise Foul("\n".join([f"run {len(self._reports)}:", *dict.fromkeys(fouls)]))

    def excuse(self, *ids):
        """The user removed these, so their loss is no foul. To call them kept still is."""
        for id in ids:
            del self._must_stay[id]

    def _look(self):
        census = settled(self._cluster)
        self._titles |= {id: census.title(id) for id in (*census.objects, *census.cloud)}
        self._addresses |= census.balancers
        return census

    def _judge_exit(self, report, exit_codes, census):
        code, binding = report["exit_code"], [title for title, binds in self._vetoes.items() if binds]
        if binding and code != 4:
            yield f"exit {code}, though {binding[0]} forbids the teardown"
        elif code not in exit_codes and not (code == 4 and self._vetoes):
            yield f"exit {code} for no reason: {report['message']}"
        if code == 4 and not self._earlier_writes:
            yield from (f"refused after a write: {write.verb} {write.uri}" for write in self._writes())
            yield from (f"refused, but {self._titles[id]} is gone" for id in self._before.cloud - census.cloud.keys())

    def _judge_kept(self, census):
        for id, why in self._must_stay.items():
            if not _stays(census, id):
                yield f"lost {self._titles[id]}, though {why}"
        requests = census.all("CredentialsRequest")
        if list(census.cloud.values()).count("user") < sum(not is_deleting(request) for request in requests):
            yield "lost the user of a credentials request that stays"

    def _judge_rows(self, report, census):
        for row in (row for each in self._reports for row in _rows(each) if row["action"] == "keep"):
            if not self._is_there(row, census, counting_terminating=False):
                yield f"called {_title(row)} kept, and it is gone or going"
            for name in filter(None, row["external_id"].split(", ")):
                id = self._addresses.get(name) or re.sub(r"^aws://.*/", "", name)
                if id not in self._foreign and not _stays(census, id):
                    yield f"called {_title(row)} kept, and {name} behind it is gone or going"
        for row in _rows(report) if report["exit_code"] == 0 else ():
            if row["action"] != "keep" and self._is_there(row, census, counting_terminating=True):
                yield f"called {_title(row)} gone, and it is there"

    def _judge_end(self, census):
        admitted = " ".join(self._reports[-1]["not_checked"])
        for id in (self._must_go - self._may_stay) & {*census.objects, *census.cloud}:
            if id not in self._latecomers:
                yield f"left {self._titles[id]}, which nothing keeps"
            elif id in census.objects and self._titles[id] not in admitted:
                yield f"left {self._titles[id]}, which came late, and the report does not say so"
        said = json.dumps(self._reports)
        for id, kind in census.cloud.items():
            names = [id, *(address for address, balancer in self._addresses.items() if balancer == id)]
            if kind in ("load-balancer", "disk") and not any(name in said for name in names):
                yield f"left {self._titles[id]}, and no report names it"
            if kind == "instance" and self._nodes_go:
                yield f"left {self._titles[id]}"
        if not self._nodes_go:
            instances = (id for id, kind in self._before.cloud.items() if kind == "instance")
            yield from (f"lost {self._titles[id]}, though the nodes stay" for id in instances if id not in census.cloud)

    def _judge_neighbour(self):
        if self._neighbours_things() != self._theirs:
            yield f"changed the neighbour's record, credentials or cloud: {self._theirs}, {self._neighbours_things()}"
        for write in self._writes():
            if self._neighbour and write.plane == self._neighbour.workload.name:
                yield f"wrote to the neighbour: {write.verb} {write.uri}"

    def _neighbours_things(self):
        neighbour = self._neighbour
        return neighbour and (neighbour.record(), neighbour.credentials(), neighbour.cloud.inventory())

    def _writes(self):
        return [
            request for request in self._cluster.sandbox.audit("teardown") if request.is_write and not request.dry_run
        ]

    def _is_there(self, row, census, counting_terminating):
        if not row["uid"]:
            return row["name"] in (self._cluster.sandbox.aws.ids() if self._has_aws else census.cloud)
        found = census.objects.get(row["uid"]) or self._elsewhere(row)
        if found and found["kind"] == "Config" and is_going(found):
            return bool(census.behind(found))
        return bool(found) and (counting_terminating or not is_going(found))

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
    released = (volume for volume in census.all(VOLUME) if volume["status"]["phase"] == "Released")
    return id in census.cloud and not any(is_reclaimed(volume) and disk_of(volume) == id for volume in released)


def _names_in(cloud):
    inventory = cloud.inventory()
    return {id for _, id in inventory} | {cloud.address(id) for kind, id in inventory if kind == "load-balancer"}


def _rows(report):
    return [row for step in report["steps"] for row in step["resources"]]


def _title(row):
    return f"{row['kind']} {row['namespace']}/{row['name']}".replace(" /", " ")

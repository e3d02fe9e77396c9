"""An AWS account full of what clusters have left, and measured scans of it."""

import json
import os
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from benchmarks import measure, replay
from kube_teardown.sandbox.clouds.aws.leftovers import leftovers
from kube_teardown.sandbox.clouds.aws.network import Network
from kube_teardown.sandbox.clouds.aws.paging import LISTS

REGIONS = ("eu-central-1", "eu-west-1", "us-east-1")
SCAN = [measure.TEARDOWN, "scan", "aws", "--region", *REGIONS, "--min-age", "0", "-o", "json"]
MOST_WARM_UPS = 20
RESOURCES_EACH, SNAPSHOTS_EACH, INTERFACES_EACH = 100, 20, 12
KINDS_OF_CALL = {
    **dict.fromkeys(LISTS, "pages"),
    "elasticloadbalancing:DescribeTags": "tags of 20",
    "elasticloadbalancing:DescribeTargetHealth": "targets of a group",
}


@dataclass
class Account:
    aws: object
    clusters: int = 0
    dead: dict = field(default_factory=dict)
    """For each dead cluster's target, the ids that a scan must list."""

    def fill_to(self, resources):
        """Adds clusters to the regions in turn. Every fifth has an instance, and so lives."""
        for number in range(self.clusters, resources // RESOURCES_EACH):
            name, region = f"ci-{number}", REGIONS[number % len(REGIONS)]
            make = Network(partial(self.aws.client, region=region), region)
            owned = {f"kubernetes.io/cluster/{name}": "owned"}
            ids = list(leftovers(make, name, owned).values())
            cni = {"cluster.k8s.amazonaws.com/name": name}
            ids += (make.interface(cni, description=f"aws-K8S-i-{n:017x}") for n in range(INTERFACES_EACH))
            while len(ids) < RESOURCES_EACH - SNAPSHOTS_EACH:
                ids.append(make.disk(owned | {"ebs.csi.aws.com/cluster": "true", "CSIVolumeName": f"pvc-{len(ids)}"}))
            ids += [make.snapshot(owned, disk) for disk in ids[-SNAPSHOTS_EACH:]]
            if number % 5 == 4:
                make.instance(owned)
            else:
                self.dead[f"aws/{region}/{name}"] = set(ids)
            self.clusters += 1

    def scans(self, page_size, rounds):
        """Yields each run with its calls by kind. Unmeasured runs come first, until moto has given every answer."""
        key, secret = self.aws.keys.issue()
        self.aws.page_by(page_size)
        with replay.in_front_of(self.aws) as (env, calls):
            env |= {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
            for _ in range(MOST_WARM_UPS):
                if subprocess.run(SCAN, env=os.environ | env, capture_output=True, check=False).returncode == 0:
                    break
            for _ in rounds:
                calls.clear()
                self._check(run := measure.command(SCAN, env), calls)
                yield run, Counter(KINDS_OF_CALL.get(call.action, "other") for call in calls)

    def _check(self, run, calls):
        reports = [json.loads(line) for line in run.output.splitlines() if line.startswith("{")]
        listed = {report["target"]: {each["name"] for each in report["resources"]} for report in reports}
        assert listed.keys() == self.dead.keys(), listed.keys() ^ self.dead.keys()
        assert not (missed := {id for target, ids in self.dead.items() for id in ids - listed[target]}), missed
        assert all(call.operation.startswith(("Describe", "List", "Get")) for call in calls)

"""The keep policy and the order serve a cloud that is not AWS."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from kube_teardown import clouds
from kube_teardown.clouds import protection
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.policy import decide
from kube_teardown.clouds.protection import Protections
from kube_teardown.clouds.resources import CloudResource, Ownership, Role
from kube_teardown.clouds.scope import Scope

SCOPE = Scope("ci-1", cloud="Nimbus", doomed_disks=frozenset({"data"}))


class Nimbus:
    def __init__(self, *resources, locked=(), scope=SCOPE):
        self.resources, self.locked = {resource.id: resource for resource in resources}, locked
        self.asked, self._scope, self._protections = [], scope, Protections()

    def delete(self, id):
        del self.resources[id]

    def unprotect_command(self, id):
        self.asked.append(id)
        return f"nimbus unlock {id}" if id in self.locked else None

    def find(self):
        verdicts = {id: verdict for id, r in self.resources.items() if (verdict := decide(r, Ownership(), self._scope))}
        order = Order(dict(self.resources), verdicts, self._scope, self)
        return {finding.name: finding for finding in self._protections.checked_findings(order)}


def ours(kind, id, role, **facts):
    return CloudResource(kind, id, role, clusters=frozenset({"ci-1"}), **facts)


def test_a_disk_waits_for_its_server_and_then_for_the_cloud():
    cloud = Nimbus(ours("Server", "node", Role.INSTANCE), ours("Disk", "data", Role.DISK, attached_to=("node",)))
    found = cloud.find()
    assert (found["data"].act, found["data"].reason) == (None, "it waits for Server node")
    found["node"].act()
    assert cloud.find()["data"].reason == "it waits for Nimbus to let go of node, which is deleted"


def test_the_keep_tag_and_deletion_protection_hold():
    found = Nimbus(
        ours("Server", "kept", Role.INSTANCE, tags={"kube-teardown.dev/keep": "true"}),
        ours("Disk", "data", Role.DISK, attached_to=("kept",)),
        ours("Server", "locked", Role.INSTANCE),
        locked={"locked"},
    ).find()
    assert not any(finding.act for finding in found.values())
    assert found["data"].reason == "it is used by Server kept, which is kept"
    assert found["locked"].remedy == "If it should go:  nimbus unlock locked"


@pytest.fixture
def hosted():
    """A worker that the control plane's system will end, and a disk that holds the step open."""
    workers = frozenset({"worker"})
    scope = replace(SCOPE, ending=workers, hosted_workers=workers)
    return Nimbus(ours("Server", "worker", Role.INSTANCE), ours("Disk", "data", Role.DISK), scope=scope)


def test_protection_is_not_asked_about_at_every_look(hosted):
    for _ in range(5):
        assert not hosted.find()["worker"].veto
    assert sorted(hosted.asked) == ["data", "worker"]


def test_a_workers_new_protection_is_seen_once_the_last_answer_is_old(hosted, monkeypatch):
    hosted.find()
    hosted.locked = {"worker"}
    monkeypatch.setattr(protection, "TRUST_SECONDS", 0)
    assert hosted.find()["worker"].veto == "it has deletion protection"
    assert hosted.asked.count("data") == 1


def test_a_workers_new_protection_is_seen_by_the_look_that_would_end_the_step(hosted):
    found = hosted.find()
    hosted.locked = {"worker"}
    found["data"].act()
    assert hosted.find()["worker"].veto == "it has deletion protection"


def test_the_shared_modules_name_nothing_of_aws():
    shared = {file.name: file.read_text() for file in Path(clouds.__file__).parent.glob("*.py")}
    assert {"policy.py", "order.py"} <= shared.keys()
    assert [name for name, text in shared.items() if re.search(r"(?i)\b(aws|ec2|vpc|arn|ebs|elb|eks)\b", text)] == []


def test_judging_needs_no_boto3():
    code = (
        "import sys; from kube_teardown.clouds.aws import kinds, ownership; kinds.by_name(); "
        "print([name for name in sys.modules if name.startswith('boto')])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"

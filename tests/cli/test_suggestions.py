import pytest

from kube_teardown.targets.known import nearest
from kube_teardown.targets.target import Target
from tests.support.eks import eks_cluster, is_untouched, run
from tests.support.seen import writes

EXISTING = ("managed/team-a", "managed/prod", "context/prod", "cluster-api/ci/build-7", "context/arn:x:cluster/big")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("managed/team-b", ["managed/team-a"]),
        ("team-a", ["managed/team-a"]),
        ("taem-a", ["managed/team-a"]),
        ("manged/team-a", ["managed/team-a"]),
        ("managed/Team-A", ["managed/team-a"]),
        ("kubermatic/team-a", ["managed/team-a"]),
        ("manged/prod", ["managed/prod"]),
        ("prod", ["context/prod", "managed/prod"]),
        ("cluster-api/build-7", ["cluster-api/ci/build-7"]),
        ("cluster-api/cj/build-7", ["cluster-api/ci/build-7"]),
        ("arn:x:cluster/big", ["context/arn:x:cluster/big"]),
        ("context/arn:x:cluster/bog", ["context/arn:x:cluster/big"]),
        ("managed/nothing-like-it", []),
    ],
)
def test_the_nearest_targets(typed, meant):
    assert nearest(typed, [Target.parse(each) for each in EXISTING]) == meant


@pytest.mark.without_prefect
def test_every_command_suggests_and_none_acts(cluster, teardown):
    (machine,) = (each["metadata"]["name"] for each in cluster.workload.list("Machine"))
    results = [
        teardown("plan", "managed/a1b3"),
        teardown("status", "a1b2"),
        teardown("delete", "manged/a1b2", "--yes"),
        teardown("extend", "managed/a1b3", "1h"),
        teardown("release", "managed/a1b3", "--yes"),
        teardown("delete-machine", f"kubermatic/{machine}", "--cluster", "a1b2", "--yes"),
    ]
    of_machine = teardown("delete-machine", f"kubermatic/{machine[:-1]}", "--cluster", cluster.target, "--yes")

    assert {(each.exit_code, each.stderr.rpartition(". ")[2]) for each in results} == {
        (2, "Did you mean managed/a1b2?\n")
    }
    assert of_machine.stderr.endswith(f"Did you mean kubermatic/{machine}?\n")
    assert teardown("plan", "context/worklod").stderr.endswith("Did you mean context/workload?\n")
    assert not writes(cluster.sandbox)


@pytest.mark.without_prefect
def test_what_is_not_found_is_not_called_deleted(cluster, teardown):
    arguments = ("delete", "managed/a1b3", "--yes", "--ignore-not-found")

    shown, report = teardown(*arguments, json=False), teardown(*arguments).report
    unmatched = teardown("delete", "-l", "team=nobody", "--yes")

    assert (shown.exit_code, shown.stdout.startswith("managed/a1b3 not found: no such")) == (0, True)
    assert ("deleted" in shown.output, "Did you mean managed/a1b2?" in shown.stdout) == (False, True)
    assert (report["outcome"], report["exit_code"], report["cause"]) == ("deleted", 0, "not-found")
    assert (unmatched.exit_code, unmatched.report["cause"], writes(cluster.sandbox)) == (0, "not-found", [])


def test_an_eks_cluster_that_is_not_there_is_told_its_living_neighbour(sandbox):
    eks = eks_cluster(sandbox)

    report = run(eks, f"{eks.target}2")

    assert [line for line in report.not_checked if line.endswith(f"Did you mean {eks.target}?")]
    assert (report.exit_code, is_untouched(eks)) == (0, True)

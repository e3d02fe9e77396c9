import io
import json

import pytest
import yaml

from kube_teardown.errors import BadInputError
from kube_teardown.targets import manifests

CLEAN = """\
apiVersion: kube-teardown.dev/v1alpha1
kind: ManagedCluster
metadata:
  name: ci-1
spec:
  kubeconfigSecretRef: {namespace: clusters, name: ci-1-kubeconfig}
  cloud:
    aws: {region: eu-central-1, clusterName: ci-1}
  ttl: 8h
"""
ONE, TWO = yaml.safe_load(CLEAN), yaml.safe_load(CLEAN.replace("ci-1", "ci-2"))
BOTH = yaml.safe_dump_all([ONE, TWO])
FROM_THE_SERVER = {"uid": "1", "resourceVersion": "7", "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": []}


def read(data):
    return manifests.read(io.BytesIO(data.encode() if isinstance(data, str) else data), "clusters.yaml")


@pytest.mark.parametrize(
    "saved",
    [
        f"# ours\n---\n{BOTH}---\n# nothing\n---\n",
        BOTH.replace("\n", "\r\n"),
        BOTH.encode("utf-8-sig"),
        BOTH.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{CLEAN}---\n\ufeff{yaml.safe_dump(TWO)}",
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [ONE, TWO], "metadata": {"resourceVersion": ""}}),
        yaml.safe_dump_all(doc | {"metadata": doc["metadata"] | FROM_THE_SERVER, "status": {}} for doc in (ONE, TWO)),
        json.dumps({"kind": "List", "items": [ONE, TWO]}, indent="\t"),
        json.dumps([ONE, TWO]),
        f"{json.dumps(ONE)}\n{json.dumps(TWO, indent=2)}\n",
        f"{BOTH}---\n{CLEAN}",
        BOTH.replace(": ", ":\xa0"),
    ],
    ids=range(12),
)
def test_a_file_as_users_save_it_reads_as_the_clean_one(saved):
    assert [m.model_dump() for m in read(saved)] == [m.model_dump() for m in read(BOTH)]
    assert [m.spec.cloud.aws.cluster_name for m in read(saved)] == ["ci-1", "ci-2"]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (CLEAN.replace("ttl", "tll"), "unknown field spec.tll: did you mean ttl?"),
        (CLEAN.replace("clusterName", "cluster_name"), "spec.cloud.aws.cluster_name: did you mean clusterName?"),
        (CLEAN.replace("kubeconfigSecretRef", "kubeConfigSecretRef"), "did you mean kubeconfigSecretRef?"),
        (CLEAN.replace("  name: ci-1\n", "  name: ci-1\n  lables: {}\n"), "metadata.lables: did you mean labels?"),
        (CLEAN.replace("8h", "8 hours"), "write it like 90s"),
        (CLEAN.replace("8h", "0s"), "no time at all"),
        (CLEAN.replace("ci-1}", "ci-1, accountId: 012345670123}"), "accountId must be text; put it in quotes"),
        (CLEAN.replace("name: ci-1\n", "name: CI_1\n"), "metadata.name is not valid"),
        (CLEAN + "  machines: {type: gardener}\n", "need a namespace"),
        (CLEAN.replace("ManagedCluster", "Secret"), "has the kind 'Secret'"),
        (CLEAN.replace("  name: ci-1\n", "\tname: ci-1\n"), "line 4: not valid YAML"),
        (CLEAN + CLEAN, "line 10: apiVersion is given twice; is a `---` missing?"),
        (f"{CLEAN}---\n{CLEAN.replace('8h', '9h')}", "two different ManagedClusters named ci-1"),
        (CLEAN.encode() + b"# caf\xe9\n", "line 10: this is not UTF-8"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: 2026-13-45", "not valid YAML"),
        *((f"a: !!{tagged}", "does not fit its !! tag") for tagged in ("bool maybe", "timestamp x", 'int ""')),
        ('{"a": 1, // ours\n "b": 2}', "JSON has no comments"),
        ('// ours\n{\n"a": 1}', "JSON has no comments"),
        ('{"kind": " Secret", "a": "\\ud83d\\ude80",}', "has the kind ' Secret'"),
        ("{}" * 500_000, "more than the limit"),
        (CLEAN.replace("spec:", "  labels: {kube-teardown.dev/protec: 'true'}\nspec:"), "would protect nothing"),
        (CLEAN.replace("spec:", "  annotations: {kube-teardown.dev/keep: 'true'}\nspec:"), "would keep nothing"),
        (CLEAN.replace("spec:", "  annotations: {kube-teardown.dev/kept-steps: Volumes}\nspec:"), "no step that can"),
        (
            CLEAN.replace("spec:", "  labels: {kube-teardown.dev/kept-steps: volumes}\nspec:"),
            "nothing as it is written",
        ),
        (CLEAN.replace("-kubeconfig", "-admin") + "  controlPlane: {type: cluster-api}\n", "which Cluster API Cluster"),
        ("\0", "not valid YAML"),
        ("# nothing\n", "holds no ManagedCluster"),
        ("just words", "must be a map of fields"),
        ("#" * (manifests.MOST_BYTES + 1), "larger than the limit"),
        ("[" * 100_000, "nested deeper than the limit"),
        ("[" * 40 + "]" * 40, "nested deeper than the limit"),
        (f"```yaml\n{CLEAN}```\n", "take the Markdown fence off"),
        (
            CLEAN.replace("spec:", "  annotations: {kube-teardown.dev/protected: 'true'}\nspec:"),
            "would protect nothing",
        ),
        (BOMB, "aliases written out"),
        ("&a [*a]", "aliases written out"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(broken, words):
    with pytest.raises(BadInputError, match=r"^clusters\.yaml") as error:
        read(broken)
    assert words in str(error.value)


def test_a_secret_in_the_wrong_place_is_not_quoted():
    with pytest.raises(BadInputError) as error:
        read(CLEAN.replace("ci-1}", "ci-1, secretAccessKey: hunter2, vpcId: hunter2}"))
    assert "hunter2" not in str(error.value)


def test_a_non_breaking_space_between_quotes_is_the_users_text():
    saved = CLEAN.replace("spec:", '  annotations: {owner: "Équipe: ops\xa0nord"}\nspec:').replace(
        "name: ", "name:\xa0"
    )
    (manifest,) = read(saved)
    assert (manifest.metadata.name, manifest.metadata.annotations) == ("ci-1", {"owner": "Équipe: ops\xa0nord"})


@pytest.mark.parametrize(
    "slip", ["{token:hunter2}", "*hunter2", "!hunter2 x", "!!int hunter2", "{a hunter2, a hunter2}"]
)
def test_a_secret_that_yaml_takes_for_something_else_is_not_quoted(slip):
    with pytest.raises(BadInputError) as error:
        read(f"{CLEAN}  machines: {slip}\n")
    assert "hunter2" not in str(error.value)


@pytest.mark.without_prefect
def test_any_text_reaches_the_server_as_it_was_written(sandbox, teardown, tmp_path):
    text = "🚀 équipe\xa0北 \\ud83d \x7f\x85\u2028 👩🏽‍💻"
    saved = json.dumps(ONE | {"metadata": {"name": "ci-1", "annotations": {"owner": text}}}).replace("\\u00a0", "\xa0")
    (tmp_path / "saved.json").write_text(saved, "utf-8")

    assert teardown("register", "saved.json").exit_code == 0
    assert (
        sandbox.management.get("ManagedCluster.kube-teardown.dev", "ci-1")["metadata"]["annotations"]["owner"] == text
    )

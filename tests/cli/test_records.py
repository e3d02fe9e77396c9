import re
import subprocess

from kube_teardown.spec import ClusterSpec
from kube_teardown.targets import crd
from tests.support.seen import writes
from tests.support.waiting import eventually
from tests.targets.test_manifests import BOTH, CLEAN

CRD = "managedclusters.kube-teardown.dev"


def test_install_applies_the_crd_and_again_changes_nothing(sandbox, teardown):
    sandbox.management.delete("CustomResourceDefinition", CRD)
    eventually(lambda: "kube-teardown.dev" not in str(sandbox.management.request("GET", "/apis")))
    before = teardown("register", "-", stdin=CLEAN)
    assert before.exit_code == 2
    assert "teardown install" in before.stderr

    assert teardown("install").stdout == f"{CRD} created\n"
    assert teardown("register", "-", stdin=CLEAN).stdout == "managed/ci-1 created\n"
    assert teardown("install").stdout == f"{CRD} unchanged\n"


def test_register_adds_the_finalizers_and_takes_back_what_kubectl_exports(sandbox, teardown, tmp_path):
    (file := tmp_path / "clusters.yaml").write_text(BOTH)
    assert teardown("register", file).stdout == "managed/ci-1 created\nmanaged/ci-2 created\n"
    assert len(sandbox.management.get("ManagedCluster", "ci-1")["metadata"]["finalizers"]) == 9
    exported = subprocess.check_output(["kubectl", "get", "managedclusters", "-o", "yaml"], env=sandbox.env())

    assert teardown("register", "-", stdin=exported).stdout == "managed/ci-1 unchanged\nmanaged/ci-2 unchanged\n"
    assert teardown("register", "-", stdin=CLEAN.replace("8h", "9h")).stdout == "managed/ci-1 updated\n"
    assert [report["target"] for report in teardown("status").reports] == ["managed/ci-1", "managed/ci-2"]


def test_register_says_when_a_ttl_has_passed_already(sandbox, teardown):
    assert teardown("register", "-", stdin=CLEAN).stderr == ""
    result = eventually(lambda: (r := teardown("register", "-", stdin=CLEAN.replace("8h", "1s"))).stderr and r)
    assert "managed/ci-1 is due now" in result.stderr


def test_registering_again_keeps_a_protection_that_was_added_since(sandbox, teardown):
    teardown("register", "-", stdin=CLEAN)
    sandbox.management.patch(
        "ManagedCluster", "ci-1", {"metadata": {"annotations": {"kube-teardown.dev/protect": "true"}}}
    )
    assert teardown("register", "-", stdin=CLEAN).exit_code == 0
    assert sandbox.management.get("ManagedCluster", "ci-1")["metadata"]["annotations"]


def test_one_bad_object_in_a_file_is_one_message_and_nothing_is_applied(sandbox, teardown):
    result = teardown("register", "-", stdin=f"{CLEAN}---\n{CLEAN.replace('ttl', 'tll')}")
    assert (result.exit_code, writes(sandbox)) == (2, [])
    assert result.output == "error: standard input, object 2: unknown field spec.tll: did you mean ttl?\n"

    only_the_server_knows = CLEAN.replace("  name: ci-1\n", "  name: ci-2\n  labels: {team: not a label}\n")
    result = teardown("register", "-", stdin=f"{CLEAN}---\n{only_the_server_knows}")
    assert (result.exit_code, sandbox.management.list("ManagedCluster")) == (2, [])


def test_the_crd_has_the_models_fields_and_values():
    def shape(schema, definitions):
        schema = schema.get("anyOf", [schema])[0]
        schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        fields = {name: shape(inner, definitions) for name, inner in schema.get("properties", {}).items()}
        return schema["type"], schema.get("enum"), fields

    spec = crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    model = ClusterSpec.model_json_schema()
    assert shape(spec, {}) == shape(model, model["$defs"])
    assert "gardener" in spec["properties"]["machines"]["properties"]["type"]["enum"]
    for ttl, is_valid in (("1h30m", True), ("90s", True), ("1d12h", True), ("1w", False), ("30m1h", False)):
        assert bool(re.search(spec["properties"]["ttl"]["pattern"], ttl)) == is_valid

import re
import subprocess
import sys
from pathlib import Path

import pytest

import kube_teardown
from tests.support.seen import disk_of, left

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text()


def test_each_name_is_on_the_page_and_is_the_one_that_type_checkers_see():
    typed = re.findall(r"from (\S+) import (\w+) as", Path(kube_teardown.__file__).read_text())

    assert sorted(name for _, name in typed) == kube_teardown.__all__
    for module, name in typed:
        assert getattr(kube_teardown, name) is getattr(sys.modules[module], name)
        assert re.search(rf"`{name}[`(]", PAGE), name
    with pytest.raises(ImportError):
        from kube_teardown import plans  # noqa: F401


def test_looking_does_not_load_prefect():
    code = "import sys; from kube_teardown import plan, status, read_plan, Options; sys.exit('prefect' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_pages_example_runs(sandbox, real_teardown, tmp_path):
    cluster = sandbox.cluster("ci-1234")
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    disk, options = disk_of(cluster, "shop/data"), kube_teardown.Options(kubeconfig=str(sandbox.kubeconfig))
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    assert kube_teardown.status(cluster.target, options).outcome == "planned"

    result = real_teardown("example.py", program=sys.executable)

    assert (result.stdout.splitlines()[-1], left(cluster)) == ("deleted  0", [disk]), result
    assert "delete Service shop/web" in result.stdout
    assert kube_teardown.status(cluster.target, options).cause == "not-found"

"""The distribution as users get it. Its dependencies come from this environment, so nothing is downloaded."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support.seen import left

ROOT = Path(__file__).parents[1]


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def checkout(tmp_path):
    """A repository of its own, with the files as they are now."""
    folder = tmp_path / "checkout"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", cwd=folder)
    run("git", "add", "--all", cwd=folder)
    run("git", "-c", "user.name=tests", "-c", "user.email=tests@example.com", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.mark.parametrize(("source", "program"), [("wheel", "teardown"), ("git", "kubectl-teardown")])
def test_installed_outside_the_checkout_it_tears_a_cluster_down(cluster, teardown, checkout, tmp_path, source, program):
    requirement = f"git+{checkout.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", checkout)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
        tops = {name.split("/")[0] for name in zipfile.ZipFile(requirement).namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"kube_teardown"}
    home = tmp_path / "elsewhere"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    python = home / "bin" / "python"
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    # A path in a .pth file brings that folder's packages, but not its own .pth files: so not the checkout.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--no-build-isolation",
        "--ignore-installed",
        requirement,
    )
    shutil.rmtree(checkout)
    assert (packages / "kube_teardown" / "tasks" / "step.py").is_file()
    cluster.add_load_balancer("shop/web")

    result = teardown("delete", cluster.target, "--yes", program=home / "bin" / program, env={"PYTHONPATH": None})

    assert (result.exit_code, left(cluster)) == (0, [])

"""`teardown demo --cloud`, as a user runs it. CI runs the one on AWS as `make demo`."""

import os
import re
import subprocess

import pytest

from tests.support.command import SCRIPT


def demo(*arguments, **env):
    return subprocess.run([SCRIPT, "demo", *arguments], env=os.environ | env, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.server
@pytest.mark.parametrize(("cloud", "disk"), [("gcp", "projects/"), ("azure", "/subscriptions/")])
def test_the_demo_leaves_only_the_retained_disk_and_ignores_the_users_settings(cloud, disk, tmp_path):
    theirs = dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "AZURE_CLIENT_CERTIFICATE_PATH"), str(tmp_path / "none"))

    result = demo("--cloud", cloud, **theirs)

    assert result.returncode == 0, result.stdout + result.stderr
    assert f"The cloud holds nothing but the Retain disk, {disk}" in result.stdout
    assert re.search(r"^done +cloud .* [1-9]\d* gone", result.stdout, re.MULTILINE)
    assert re.search(r"^left over: route +[1-9] +0$", result.stdout, re.MULTILINE)


def test_an_unknown_cloud_is_answered_with_the_known_ones():
    result = demo("--cloud", "gke")

    assert (result.returncode, "'aws', 'gcp', 'azure'" in result.stderr) == (2, True)

"""The demo: what a user would type, on a populated sandbox, and the cloud before and after."""

import os
import shlex
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import click

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.clouds import offline
from kube_teardown.sandbox.clouds.cloud import Account, Planted
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.host.prefect_server import PrefectServer
from kube_teardown.sandbox.sandbox import Sandbox

LATENCY_SECONDS = 1.0
_TITLES = {"aws": "AWS", "gcp": "Google Cloud", "azure": "Azure"}
# The user's own settings would lead a command out of the sandbox.
_FOREIGN_SETTINGS = (*offline.USERS_SETTINGS, "PREFECT_", "KUBE")


def run(cloud_name: str) -> None:
    with _stage(cloud_name, ui=False) as (cluster, env, leftovers):
        cloud = cluster.cloud
        before = [*cloud.inventory(), *_rows(leftovers)]
        (retained,) = (
            cloud.disk_of(volume)
            for volume in cluster.workload.list("PersistentVolume")
            if volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
        )
        _teardown(env, "plan", cluster.target)
        _teardown(env, "delete", cluster.target, "--yes")
        after = [*cloud.inventory(), *_rows(leftovers.alive())]
        _compare(before, after)
        if after != [("disk", retained)]:
            raise TeardownError(f"the cloud should hold only the Retain disk {retained}, but it holds {after}")
        click.echo(f"\nThe cloud holds nothing but the Retain disk, {retained}.")


def keep_up(cloud_name: str) -> None:
    with _stage(cloud_name, ui=True) as (cluster, env, _):
        settings = cluster.sandbox.folder / "env.sh"
        names = rf"s/^(({'|'.join(offline.USERS_SETTINGS)})[A-Z0-9_]*)=.*/\1/p"
        unset = f"unset $(env | sed -n -E {shlex.quote(names)}) PREFECT_API_KEY\n"
        settings.write_text(unset + "".join(f"export {key}={shlex.quote(value)}\n" for key, value in env.items()))
        click.echo(
            f"\nThe sandbox is up. In another terminal:\n\n"
            f"  . {shlex.quote(str(settings))}\n"
            f"  kubectl --context workload get services,pvc,machines -A\n"
            f"  teardown plan {cluster.target}\n"
            f"  teardown delete {cluster.target}\n"
            f"  teardown status\n\n"
            f"The Prefect UI is at {env['PREFECT_API_URL'].removesuffix('/api')}. Ctrl-C takes it all down."
        )
        with suppress(KeyboardInterrupt):
            while True:
                signal.pause()


def drop_users_settings() -> None:
    for name in [name for name in os.environ if name.startswith(_FOREIGN_SETTINGS)]:
        del os.environ[name]
    os.environ.update(offline.env())


@contextmanager
def _stage(cloud_name: str, ui: bool) -> Iterator[tuple[Cluster, dict[str, str], Planted]]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    drop_users_settings()
    parts = f"two Kubernetes control planes, a stand-in {_TITLES[cloud_name]} and a Prefect server"
    click.echo(f"Starting {parts}, all on loopback ...")
    with PrefectServer(ui=ui, wait=False) as prefect, Sandbox() as sandbox:
        cluster = sandbox.cluster("demo", cloud=cloud_name, latency=LATENCY_SECONDS)
        cluster.populate()
        leftovers = cast(Account, cluster.cloud).leave_leftovers()
        prefect.wait_until_ready()
        env = sandbox.env() | {"PREFECT_API_URL": prefect.api_url}
        yield cluster, env | {"PATH": os.pathsep.join((str(Path(sys.executable).parent), env["PATH"]))}, leftovers


def _teardown(env: dict[str, str], *arguments: str) -> None:
    click.secho(f"\n$ teardown {shlex.join(arguments)}", bold=True)
    command = [sys.executable, "-P", "-m", "kube_teardown.cli.main", *arguments]
    if code := subprocess.run(command, env=os.environ | env, check=False).returncode:
        raise TeardownError(f"`teardown {arguments[0]}` ended with exit code {code}")


def _rows(leftovers: dict[str, str]) -> list[tuple[str, str]]:
    """The parts of one thing, named `THING: PART`, share a row, and so do things that differ by a number."""
    return [(f"left over: {name.partition(':')[0].rstrip(' 0123456789')}", id_) for name, id_ in leftovers.items()]


def _compare(before: list[tuple[str, str]], after: list[tuple[str, str]]) -> None:
    had, has = (Counter(kind for kind, _ in inventory) for inventory in (before, after))
    width = max(40, *(len(kind) + 1 for kind in had))
    click.secho(f"\n{'In the stand-in cloud':<{width}}{'before':>7}{'after':>7}", bold=True)
    for kind in had | has:
        click.echo(f"{kind:<{width}}{had[kind]:>7}{has[kind]:>7}")

"""etcd, the Kubernetes servers, kubectl, kind and OpenTofu, fetched once for each user, with no Docker or conda."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kube_teardown.errors import TeardownError

CACHE_VARIABLE = "KUBE_TEARDOWN_CACHE"


@dataclass(frozen=True)
class Release:
    version: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]
    stands_alone: bool = False
    """Whether the programs need no other file, so that no dependency is fetched and only they are kept."""
    name: str = "kubernetes"


KUBERNETES = "1.34.3"
CURRENT = Release(
    KUBERNETES,
    (f"kubernetes-server =={KUBERNETES}", f"kubernetes-client =={KUBERNETES}", "etcd"),
    ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl"),
)
WITH_AWS = Release("1.22.4", ("kubernetes-server ==1.22.4",), ("kube-controller-manager",), stands_alone=True)
"""Its controller manager still makes AWS's load balancers and disks itself."""
WITH_GCP = Release("1.30.3", ("kubernetes-server ==1.30.3",), ("kube-controller-manager",), stands_alone=True)
"""The last whose controller manager makes Google's load balancers and routes itself."""
WITH_AZURE = Release("1.29.4", ("kubernetes-server ==1.29.4",), ("kube-controller-manager",), stands_alone=True)
"""The same for Azure."""
KIND = Release("0.31.0", ("kubernetes-kind ==0.31.0",), ("kind",), stands_alone=True, name="kind")
AWS_PROVIDER = "6.46.0"
OPENTOFU = Release(
    f"1.11.5-aws-{AWS_PROVIDER}",
    ("opentofu ==1.11.5", f"terraform-provider-aws =={AWS_PROVIDER}"),
    ("tofu", f"terraform-provider-aws_v{AWS_PROVIDER}"),
    stands_alone=True,
    name="opentofu",
)


def cache() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kube-teardown"


def folder(release: Release = CURRENT) -> Path:
    return cache() / f"{release.name}-{release.version}" / "bin"


def are_fetched(release: Release = CURRENT) -> bool:
    return all((folder(release) / program).exists() for program in release.programs)


def fetch(release: Release = CURRENT, env: Mapping[str, str] | None = None) -> Path:
    """The folder that holds the programs. `env` is the download's environment, if not this process's."""
    if not are_fetched(release):
        try:
            cache().mkdir(parents=True, exist_ok=True)
            with (cache() / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not are_fetched(release):
                    _fetch(release, env)
        except OSError as error:
            raise TeardownError(
                f"cannot keep the sandbox's programs in {cache()}: {error.strerror}; "
                f"name another folder with {CACHE_VARIABLE}"
            ) from None
    return folder(release)


def _fetch(release: Release, env: Mapping[str, str] | None) -> None:
    partial, prefix = cache() / "partial", folder(release).parent
    shutil.rmtree(partial, ignore_errors=True)
    # In a child, so that rattler's native threads neither outlive the download nor ignore Ctrl-C.
    child = subprocess.run(
        [sys.executable, "-c", f"from {__name__} import _download; _download()", str(partial), release.version],
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    if child.returncode:
        shutil.rmtree(partial, ignore_errors=True)
        cause = child.stderr.strip() or f"exit code {child.returncode}"
        raise TeardownError(f"cannot fetch {', '.join(release.packages)} from conda-forge: {cause}")
    kept = partial / "prefix"
    if release.stands_alone:
        kept = partial / "kept"
        (kept / "bin").mkdir(parents=True)
        for program in release.programs:
            in_bin = partial / "prefix" / "bin" / program
            found = in_bin if in_bin.exists() else next((partial / "prefix" / "plugins").rglob(program))
            found.rename(kept / "bin" / program)
    shutil.rmtree(prefix, ignore_errors=True)
    kept.rename(prefix)
    shutil.rmtree(partial, ignore_errors=True)


async def _install(scratch: Path, release: Release) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        release.packages,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if release.stands_alone:
        names = {package.split()[0] for package in release.packages}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False)


def _download() -> None:
    releases = CURRENT, WITH_AWS, WITH_GCP, WITH_AZURE, KIND, OPENTOFU
    release = next(release for release in releases if release.version == sys.argv[2])
    try:
        asyncio.run(_install(Path(sys.argv[1]), release))
    except ImportError:
        sys.exit("py-rattler is missing; install kube-teardown[sandbox]")
    except Exception as failure:
        sys.exit(" ".join(str(failure).split()))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)

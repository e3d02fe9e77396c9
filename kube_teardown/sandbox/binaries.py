"""etcd, the Kubernetes servers and kubectl, fetched once for each user, with no Docker or conda."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from kube_teardown.errors import TeardownError

KUBERNETES = "1.34.3"
CACHE_VARIABLE = "KUBE_TEARDOWN_CACHE"
_PACKAGES = (f"kubernetes-server =={KUBERNETES}", f"kubernetes-client =={KUBERNETES}", "etcd")
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")


def cache() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kube-teardown"


def folder() -> Path:
    return cache() / f"kubernetes-{KUBERNETES}" / "bin"


def are_fetched() -> bool:
    return all((folder() / program).exists() for program in _PROGRAMS)


def fetch() -> Path:
    """The folder that holds the programs."""
    if not are_fetched():
        try:
            cache().mkdir(parents=True, exist_ok=True)
            with (cache() / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not are_fetched():
                    _fetch_into(folder().parent)
        except OSError as error:
            raise TeardownError(
                f"cannot keep the sandbox's programs in {cache()}: {error.strerror}; "
                f"name another folder with {CACHE_VARIABLE}"
            ) from None
    return folder()


def _fetch_into(prefix: Path) -> None:
    partial = cache() / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    # In a child, so that rattler's native threads neither outlive the download nor ignore Ctrl-C.
    child = subprocess.run(
        [sys.executable, "-c", f"from {__name__} import _download; _download()", str(partial)],
        capture_output=True,
        text=True,
        check=False,
    )
    if child.returncode:
        shutil.rmtree(partial, ignore_errors=True)
        cause = child.stderr.strip() or f"exit code {child.returncode}"
        raise TeardownError(f"cannot fetch etcd and Kubernetes {KUBERNETES} from conda-forge: {cause}")
    shutil.rmtree(prefix, ignore_errors=True)
    (partial / "prefix").rename(prefix)
    shutil.rmtree(partial, ignore_errors=True)


async def _install(scratch: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        _PACKAGES,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False)


def _download() -> None:
    try:
        asyncio.run(_install(Path(sys.argv[1])))
    except ImportError:
        sys.exit("py-rattler is missing; install kube-teardown[sandbox]")
    except Exception as failure:
        sys.exit(" ".join(str(failure).split()))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)

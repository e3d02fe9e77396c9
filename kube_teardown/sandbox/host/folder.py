"""A temporary folder that goes when this process does, even by SIGKILL: etcd's files are large."""

import subprocess
import tempfile
from pathlib import Path

# The second try is for a server that was still writing during the first.
_SWEEPER = 'read _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'


class Folder:
    def __init__(self, purpose: str):
        self.path = Path(tempfile.mkdtemp(prefix=f"kube-teardown-{purpose}-"))
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEPER, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def remove(self) -> None:
        assert self._sweeper.stdin
        self._sweeper.stdin.close()
        self._sweeper.wait()

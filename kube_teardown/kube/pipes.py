"""A kubeconfig that comes through a pipe can be read only once. It then stays in this process's memory."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from kube_teardown.errors import BadInputError

_DESCRIPTOR = re.compile(r"/dev/stdin|/(dev|proc/\w+)/fd/\d+")
_STANDARD_INPUT = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/0")

_received: dict[Path, bytes] = {}
_reading = threading.Lock()


def is_pipe(file: Path) -> bool:
    """Whether the path is of no use to another process, or to this one a second time."""
    with suppress(OSError):
        return file.absolute() in _received or bool(_DESCRIPTOR.fullmatch(str(file))) or file.is_fifo()
    return False


def is_standard_input(file: Path) -> bool:
    return bool(_STANDARD_INPUT.fullmatch(str(file)))


def content(file: Path, read: Callable[[BinaryIO], bytes]) -> bytes:
    """Reads a regular file afresh each time, so that renewed credentials are seen."""

    def afresh() -> bytes:
        with file.open("rb") as stream:
            return read(stream)

    if not is_pipe(file):
        return afresh()
    with _reading:
        if file.absolute() not in _received:
            _received[file.absolute()] = afresh()
        return _received[file.absolute()]


def for_children(file: Path) -> Path:
    """A path at which this process's children can read the same, for as long as it lives."""
    if (data := _received.get(file.absolute())) is None:
        return file.absolute()
    if not hasattr(os, "memfd_create"):
        raise BadInputError(f"kubeconfig {file} is a pipe, which only on Linux can be passed on to runs; give a file")
    descriptor = os.memfd_create("kubeconfig")
    with os.fdopen(descriptor, "wb", closefd=False) as memory:
        memory.write(data)
    return Path(f"/proc/{os.getpid()}/fd/{descriptor}")

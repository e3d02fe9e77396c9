"""Standard output and error that never raise, so that a closed pipe or a full disk cannot stop a teardown."""

import errno
import io
import os
import select
import sys
from contextlib import suppress
from typing import Any, TextIO

_outlets: dict[int, "_Outlet"] = {}


class _Outlet(io.FileIO):
    """Keeps its first error, and drops all that is written from then on."""

    error: OSError | None = None
    is_the_result = True

    def write(self, data: Any) -> int:
        try:
            while not self.error:
                if (count := super().write(data)) is not None:
                    return count
                select.select([], [self], [])  # Another program has made the shared pipe non-blocking.
        except OSError as error:
            self.error = error
            self.warn()
        return len(data)

    def warn(self) -> None:
        if self.error and not self.is_the_result:
            _tell(f"warning: standard output is lost ({self.error.strerror}); the command goes on without it")

    @property
    def is_lost(self) -> bool:
        """Also if a pipe took all that was written, and its reader has left since."""
        (poll := select.poll()).register(self, select.POLLERR)
        return bool(self.error or any(events & select.POLLERR for _, events in poll.poll(0)))


def protect() -> None:
    """Call it before anything is written or opened."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _protected(1, sys.stdout)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _protected(2, sys.stderr)


def _protected(descriptor: int, stream: TextIO | None) -> TextIO:
    if not stream:  # Or the next connection would get its number, and our output with it.
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    outlet = _outlets[descriptor] = _Outlet(descriptor, "w", closefd=False)
    outlet.error = None if stream else OSError(errno.EBADF, "it is closed")
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True)


def only_comment() -> None:
    """Says that the command changes something, and that its exit code tells of that, whatever becomes of its output."""
    if outlet := _outlets.get(1):
        outlet.is_the_result = False
        outlet.warn()


def is_lost(stream: TextIO) -> bool:
    """Whether some of what was written to it may not have been seen."""
    stream.flush()
    return bool(_outlets) and _outlets[stream.fileno()].is_lost


def exit_code(code: int) -> int:
    """A command whose output is its result has failed if that was lost. Not so if the reader left, as `head` does."""
    sys.stdout.flush()
    outlet = _outlets.get(1)
    if outlet and outlet.is_the_result and outlet.error and not isinstance(outlet.error, BrokenPipeError):
        _tell(f"error: could not write the result to standard output: {outlet.error.strerror}")
        return code or 1
    return code


def _tell(line: str) -> None:
    """Past `sys.stderr`, which may lead back to the stream that is being written."""
    with suppress(OSError):
        os.write(2, f"{line}\n".encode())

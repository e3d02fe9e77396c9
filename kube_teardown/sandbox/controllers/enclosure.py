"""Runs a command in a network namespace that has only loopback, where only the given ports lead out or in.

Usage: enclosure.py OUT,OUT IN,IN COMMAND...

A socket stays in the namespace in which it was made. So a child inside makes sockets on request and hands them to this
process, which stays outside and relays between them and the same ports of the machine's own loopback.
This file is run as a script, without site-packages.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_LOOPBACK = "127.0.0.1"
_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def enclosed(command: Iterable[str | Path], ports: Iterable[int] = (), served: Iterable[int] = ()) -> list[str]:
    """The command may connect to `ports`, and is reached from outside on `served`."""
    lists = (",".join(map(str, each)) for each in (ports, served))
    return [sys.executable, "-I", "-S", __file__, *lists, *map(str, command)]


def obstacle() -> str | None:
    """Why nothing can be enclosed on this machine, if that is so."""
    if sys.platform != "linux":
        return "cannot make a network namespace: only Linux has them"
    trial = subprocess.run(
        enclosed([sys.executable, "-I", "-S", "-c", ""]), capture_output=True, text=True, check=False
    )
    return (trial.stderr.strip() or f"exit code {trial.returncode}") if trial.returncode else None


def _leave_the_network() -> None:
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    # Without privileges, it takes a user namespace to own the new one.
    if unshare(_CLONE_NEWNET) and unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _become(command: list[str], ports: list[int], outside: socket.socket) -> NoReturn:
    try:
        _leave_the_network()
    except OSError as error:
        sys.exit(f"cannot make a network namespace: {error.strerror}")
    listeners = [socket.create_server((_LOOPBACK, port)) for port in ports]
    socket.send_fds(outside, [b"."], [listener.fileno() for listener in listeners])
    if os.fork():
        os.execv(command[0], command)
    with suppress(OSError):
        while outside.recv(1):
            with socket.socket() as made:
                socket.send_fds(outside, [b"."], [made.fileno()])
    os._exit(0)


def _accept(listener: socket.socket, other_side: Callable[[], socket.socket]) -> None:
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0], other_side), daemon=True).start()


def _relay(caller: socket.socket, other_side: Callable[[], socket.socket]) -> None:
    with suppress(OSError), caller, other_side() as called:
        called.connect(caller.getsockname())
        answers = threading.Thread(target=_pump, args=(called, caller), daemon=True)
        answers.start()
        _pump(caller, called)
        answers.join()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _run(command: list[str], ports: list[int], served: list[int]) -> int:
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        ours.close()
        _become(command, ports, theirs)
    theirs.close()
    asking = threading.Lock()

    def inner_socket() -> socket.socket:
        with asking:
            ours.sendall(b".")
            return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])

    ways: list[tuple[socket.socket, Callable[[], socket.socket]]] = [
        *((socket.socket(fileno=each), socket.socket) for each in socket.recv_fds(ours, 1, len(ports))[1]),
        *((socket.create_server((_LOOPBACK, port)), inner_socket) for port in served),
    ]
    for way in ways:
        threading.Thread(target=_accept, args=way, daemon=True).start()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    sys.exit(_run(sys.argv[3:], *([int(port) for port in each.split(",") if port] for each in sys.argv[1:3])))

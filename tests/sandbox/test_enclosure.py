import fcntl
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from kube_teardown.sandbox.controllers.enclosure import enclosed
from kube_teardown.sandbox.host.processes import LOOPBACK, Port, Process
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("network_namespaces")

CALL = "import socket, sys; line = socket.create_connection(('127.0.0.1', sys.argv[1]))\n"


@pytest.fixture
def server():
    with socket.create_server((LOOPBACK, 0)) as server:
        server.settimeout(60)
        yield server


def calling(server, script, *, let_out):
    port = server.getsockname()[1]
    return enclosed([sys.executable, "-c", CALL + script, str(port)], [port] if let_out else [])


def test_a_port_that_was_named_leads_out_and_back(server):
    with subprocess.Popen(calling(server, "line.sendall(line.recv(1) * 2); sys.exit(7)", let_out=True)) as program:
        line, _ = server.accept()
        with line, line.makefile("rb") as answer:
            line.sendall(b"a")
            assert answer.read() == b"aa"
    assert program.returncode == 7


def test_no_other_port_does(server):
    result = subprocess.run(calling(server, "", let_out=False), capture_output=True, text=True, check=False)
    assert "ConnectionRefusedError" in result.stderr


def test_a_port_that_it_serves_leads_in(tmp_path):
    port = Port()
    script = f"import socket; server = socket.create_server(('127.0.0.1', {port.number}))\n"
    script += "while line := server.accept()[0]: line.sendall(b'in'); line.close()"
    process = Process(enclosed([sys.executable, "-c", script], served=[port.number]), tmp_path / "log")

    def answers():
        with suppress(OSError), socket.create_connection((LOOPBACK, port.number)) as line:
            return line.recv(2) == b"in"

    process.wait_until(answers, 60)
    assert answers()
    process.stop()
    port.release()


def test_an_enclosed_program_ends_with_its_process(server, tmp_path):
    hold = f"import fcntl, time; fcntl.flock(held := open({str(tmp_path / 'lock')!r}, 'w'), fcntl.LOCK_EX)\n"
    process = Process(calling(server, hold + "line.sendall(b'.'); time.sleep(300)", let_out=True), tmp_path / "log")
    with server.accept()[0] as line:
        line.recv(1)
    assert is_locked(tmp_path / "lock")
    process.stop()
    eventually(lambda: not is_locked(tmp_path / "lock"))


def is_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False

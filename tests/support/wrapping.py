"""The command in a new interpreter that has been changed first, for `teardown.installed(..., program=...)`."""

import sys

ONLY_LOOPBACK = """
def refuse(event, args):
    host = {"socket.getaddrinfo": lambda: args[0], "socket.connect": lambda: args[1][0]}.get(event, lambda: None)()
    if host not in (None, "127.0.0.1", "::1"):
        print(f"left loopback, for {host}", file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(refuse)
"""
"""Ends the process before it looks up, or connects to, any other host."""


def without(*modules):
    return f"sys.modules.update(dict.fromkeys({modules!r}))"


def wrapped(folder, first):
    file = folder / "wrapped-teardown"
    file.write_text(f"#!{sys.executable}\nimport os, sys\n{first}\nfrom kube_teardown.cli.main import main\nmain()\n")
    file.chmod(0o755)
    return file

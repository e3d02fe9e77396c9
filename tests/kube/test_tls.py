import ipaddress
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kube_teardown.kube import kubeconfig
from kube_teardown.kube.errors import UnreachableError
from tests.support.certificates import PEM, certificate


class Empty(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def strict_by_default(monkeypatch):
    """As on Python 3.13 and later."""
    for module, name in ((ssl, "create_default_context"), (urllib3.connection, "create_urllib3_context")):

        def strict(*args, make=getattr(module, name), **options):  # noqa: B008
            context = make(*args, **options)
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            return context

        monkeypatch.setattr(module, name, strict)


def test_a_certificate_that_kubectl_accepts_is_accepted_and_still_verified(tmp_path, strict_by_default):
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    (tmp_path / "ca").write_bytes(certificate("kubernetes", authority, authority, x509.BasicConstraints(True, None)))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server").write_bytes(certificate("api", key, authority, loopback) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server")

    def ask(**settings):
        cluster = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": "ca", **settings}
        config = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return kubeconfig.from_files(str(tmp_path / "config"), "a").request("GET", "/")

    with HTTPServer(("127.0.0.1", 0), Empty) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            assert ask() == b""
            with pytest.raises(UnreachableError, match="its certificate is not valid"):
                ask(**{"tls-server-name": "other.invalid"})
            assert ask(**{"tls-server-name": "other.invalid", "insecure-skip-tls-verify": True}) == b""
        finally:
            server.shutdown()

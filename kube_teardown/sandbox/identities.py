"""The keys, certificates and tokens of one control plane, made afresh for each."""

import datetime
import ipaddress
import secrets
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kube_teardown.sandbox.host.processes import LOOPBACK

SANDBOX = "sandbox"
TEARDOWN = "teardown"
LIMITED = "limited"
CONTROLLERS = "system:kube-controller-manager"
_GROUPS = {
    SANDBOX: "system:masters",
    TEARDOWN: "system:masters",
    CONTROLLERS: "system:masters",
    LIMITED: "users",
}


def write_tokens(file: Path) -> dict[str, str]:
    tokens = {user: secrets.token_hex(16) for user in _GROUPS}
    file.write_text("".join(f"{token},{user},{user},{_GROUPS[user]}\n" for user, token in tokens.items()))
    return tokens


def write_certificates(folder: Path) -> None:
    """Writes ca.crt, server.crt, server.key and accounts.key. The server would take a second to make RSA keys."""
    authority, server, accounts = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    (folder / "ca.crt").write_bytes(
        _certificate("sandbox", authority, authority, x509.BasicConstraints(True, None), signs_certificates)
    )
    (folder / "server.crt").write_bytes(_certificate("kube-apiserver", server, authority, loopback))
    for name, key in (("server.key", server), ("accounts.key", accounts)):
        (folder / name).write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )


def _certificate(
    name: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey, *uses: x509.ExtensionType
) -> bytes:
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=sandbox"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    for use in uses:
        builder = builder.add_extension(use, critical=True)
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

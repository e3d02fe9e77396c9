import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

PEM = serialization.Encoding.PEM


def certificate(name, key, signer, extension):
    """With no key identifiers, as older EKS and GKE clusters have them."""
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "kubernetes"))
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return builder.add_extension(extension, critical=False).sign(signer, hashes.SHA256()).public_bytes(PEM)

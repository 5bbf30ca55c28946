"""A certificate authority for one test run."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def issue(folder, *names, key_usage=True):
    """Writes ca.pem, and NAME.pem with a key and a certificate for 127.0.0.1 for each name."""
    now = datetime.now(UTC)
    authority = ec.generate_private_key(ec.SECP256R1())
    for name in ("ca", *names):
        key = authority if name == "ca" else ec.generate_private_key(ec.SECP256R1())
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("ca", name))
        start, end = now - timedelta(hours=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), start, end
        )
        for extension in (
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]),
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
            x509.KeyUsage(True, False, False, False, False, name == "ca", False, False, False),
        ):
            if key_usage or not isinstance(extension, x509.KeyUsage):
                builder = builder.add_extension(extension, critical=False)
        builder = builder.add_extension(x509.BasicConstraints(name == "ca", None), critical=True)
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        certificate = builder.sign(authority, hashes.SHA256()).public_bytes(PEM)
        (folder / f"{name}.pem").write_bytes(certificate if name == "ca" else private + certificate)

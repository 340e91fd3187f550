"""Mutual TLS. Dask sends pickles, so any client that connects can run code on every node."""

import datetime
import ipaddress
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

from judge.errors import InputError

AUTHORITY_FILE_NAME, MEMBER_FILE_NAME = "authority.pem", "member.pem"
VALIDITY_DAYS = 365
DEFAULT_PORT = 8786
_PEM = serialization.Encoding.PEM


def resolve_address_security(address: str, certificate_directory: Path | None) -> tuple[str, Any]:
    """Return the Dask address and its Security. Only loopback is allowed without TLS."""
    try:
        url_parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = (
            url_parts.hostname or "",
            DEFAULT_PORT if url_parts.port is None else url_parts.port,
        )
    except ValueError:
        host = ""
    if not host:
        raise InputError(f"{address!r} is not an address such as lab1:{DEFAULT_PORT}.")
    host_and_port = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if certificate_directory:
        return f"tls://{host_and_port}", _load_security(certificate_directory)
    if url_parts.scheme == "tls" or not _is_loopback(host):
        raise InputError(
            f"{address} needs mutual TLS. Run 'judge cluster certificates DIR', "
            "copy DIR to each machine, and pass --certificates DIR."
        )
    return f"tcp://{host_and_port}", None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _load_security(directory: Path) -> Any:
    for name in (AUTHORITY_FILE_NAME, MEMBER_FILE_NAME):
        if not (directory / name).is_file():
            raise InputError(f"{directory} has no {name}. 'judge cluster certificates' creates it.")
    certificate_options = {
        f"tls_{role}_cert": str(directory / MEMBER_FILE_NAME)
        for role in ("client", "scheduler", "worker")
    }
    return Security(
        require_encryption=True,
        tls_ca_file=str(directory / AUTHORITY_FILE_NAME),
        **certificate_options,
    )


def make_certificates(directory: Path) -> None:
    """Write a CA and a member certificate. The CA key is discarded, so it signs no others."""
    if any((directory / name).exists() for name in (AUTHORITY_FILE_NAME, MEMBER_FILE_NAME)):
        raise InputError(f"{directory} already contains certificates. Choose another directory.")
    authority_key, member_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    (directory / AUTHORITY_FILE_NAME).write_bytes(_sign_certificate(authority_key, authority_key))
    key_format, encryption = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    with open(
        os.open(directory / MEMBER_FILE_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
    ) as file:
        file.write(
            member_key.private_bytes(_PEM, key_format, encryption)
            + _sign_certificate(member_key, authority_key)
        )


def _sign_certificate(
    key: ec.EllipticCurvePrivateKey, authority_key: ec.EllipticCurvePrivateKey
) -> bytes:
    is_authority, now = key is authority_key, datetime.datetime.now(datetime.UTC)
    issuer = x509.Name.from_rfc4514_string("CN=judge authority")
    subject = issuer if is_authority else x509.Name.from_rfc4514_string("CN=judge member")
    # Python 3.13 verifies strictly, and requires KeyUsage and both key identifiers.
    usage = x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False)
    authority_identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(
        authority_key.public_key()
    )
    builder = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=VALIDITY_DAYS))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(authority_identifier, critical=False)
    )
    return builder.sign(authority_key, hashes.SHA256()).public_bytes(_PEM)

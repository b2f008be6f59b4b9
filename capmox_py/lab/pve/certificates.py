"""A datacenter's own root CA and its hosts' certificate."""

import secrets
from pathlib import Path


class Certificates:
    """Writes `ca_file`, and `server_file` with the key, into a folder."""

    def __init__(self, folder: Path, ca_key_usage: bool) -> None:
        # These come with the `lab` extra, which the other commands do without.
        import trustme
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes, serialization

        ca = trustme.CA(organization_name="PVE Cluster Manager CA", organization_unit_name=secrets.token_hex(16))
        server = ca.issue_cert("127.0.0.1", "localhost")
        root = x509.load_pem_x509_certificate(ca.cert_pem.bytes())
        if not ca_key_usage:
            kept = [extension for extension in root.extensions if not isinstance(extension.value, x509.KeyUsage)]
            validity = root.not_valid_before_utc, root.not_valid_after_utc
            builder = x509.CertificateBuilder(
                root.issuer, root.subject, root.public_key(), root.serial_number, *validity, kept
            )
            key = serialization.load_pem_private_key(ca.private_key_pem.bytes(), None)
            root = builder.sign(key, hashes.SHA256())  # type: ignore[arg-type]
        self.ca_file = folder / "pve-root-ca.pem"
        self.ca_file.write_bytes(root.public_bytes(serialization.Encoding.PEM))
        self.server_file = folder / "pve-ssl.pem"
        server.private_key_and_cert_chain_pem.write_to_path(self.server_file)
        leaf = x509.load_pem_x509_certificate(server.cert_chain_pems[0].bytes())
        self.info: list[dict[str, object]] = [
            {
                "filename": path.name,
                "fingerprint": certificate.fingerprint(hashes.SHA256()).hex(":").upper(),
                "subject": "".join(f"/{part.rfc4514_string()}" for part in certificate.subject),
                "issuer": "".join(f"/{part.rfc4514_string()}" for part in certificate.issuer),
                "notbefore": int(certificate.not_valid_before_utc.timestamp()),
                "notafter": int(certificate.not_valid_after_utc.timestamp()),
                "pem": certificate.public_bytes(serialization.Encoding.PEM).decode(),
            }
            for path, certificate in ((self.ca_file, root), (self.server_file, leaf))
        ]

"""The certificate, tokens and kubeconfigs of a local API server, in files that only their owner can read."""

import os
import secrets
from pathlib import Path

import yaml

from capmox_py.lab.kubernetes.errors import LabError


class Credentials:
    """Made afresh for each start. The certificate is for 127.0.0.1, so a local webhook server can use it as well."""

    def __init__(self, folder: Path) -> None:
        self.ca_file = folder / "ca.crt"
        self.cert_file = folder / "tls.crt"
        self.key_file = folder / "tls.key"
        self.signing_key_file = folder / "service-accounts.key"
        self.tokens_file = folder / "tokens.csv"
        self.admin_token = secrets.token_hex(24)

    def write(self) -> None:
        try:
            import trustme
        except ImportError:
            raise LabError("the lab needs trustme: pip install 'capmox-py[lab]'") from None
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1", "localhost")
        _write_private(self.ca_file, authority.cert_pem.bytes())
        _write_private(self.cert_file, certificate.cert_chain_pems[0].bytes())
        _write_private(self.key_file, certificate.private_key_pem.bytes())
        _write_private(self.signing_key_file, trustme.CA().private_key_pem.bytes())
        _write_private(self.tokens_file, f"{self.admin_token},admin,admin,system:masters\n".encode())

    def write_kubeconfig(self, path: Path, url: str, token: str) -> None:
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": {"server": url, "certificate-authority": str(self.ca_file)}}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        _write_private(path, yaml.safe_dump(kubeconfig).encode())


def _write_private(path: Path, content: bytes) -> None:
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)

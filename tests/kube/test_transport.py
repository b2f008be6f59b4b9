"""Which API servers are trusted."""

import ssl
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import trustme
import urllib3
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from capmox_py.kube.errors import Unavailable
from capmox_py.kube.transport import Transport
from tests.tls import a_reply, tls_server


def a_ca_without_key_usage():
    key_pem = trustme.CA().private_key_pem.bytes()
    key = serialization.load_pem_private_key(key_pem, None)
    name, now, day = x509.Name.from_rfc4514_string("CN=kubernetes"), datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=9), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return trustme.CA.from_pem(certificate.public_bytes(serialization.Encoding.PEM), key_pem)


def ask(tmp_path, certificate, cluster):
    with tls_server(certificate, a_reply(b"ok")) as port:
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}", **cluster}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return Transport(tmp_path / "config", 1).send("GET", "/readyz", {}, 30).data


def test_a_ca_that_kubectl_takes_is_trusted_on_python_3_13_and_chain_and_name_are_still_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(version_info=(3, 13)))
    assert urllib3.util.create_urllib3_context().verify_flags & ssl.VERIFY_X509_STRICT
    ca, cluster = a_ca_without_key_usage(), {"certificate-authority": str(tmp_path / "ca.pem")}
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")

    assert ask(tmp_path, ca.issue_cert("127.0.0.1"), cluster) == b"ok"
    for wrong in (ca.issue_cert("other.test"), trustme.CA().issue_cert("127.0.0.1")):
        with pytest.raises(Unavailable, match="certificate verify failed"):
            ask(tmp_path, wrong, cluster)


@pytest.fixture
def _no_system_cas():
    """These tests are about which CAs are trusted."""


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_without_a_ca_the_systems_are_trusted_unless_checks_are_off(tmp_path, monkeypatch):
    ca = trustme.CA()
    assert ask(tmp_path, ca.issue_cert("other.test"), {"insecure-skip-tls-verify": True}) == b"ok"
    ca.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    assert ask(tmp_path, ca.issue_cert("127.0.0.1"), {}) == b"ok"

"""The first contact with a Proxmox whose CA is not known yet, and the CA to use from then on."""

import hashlib
import ssl
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from capmox_py.proxmox.administration import Administration
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, Url
from capmox_py.proxmox.endpoint import handshake, tls_context
from capmox_py.proxmox.errors import HostUnreachable, Unreachable, Untrusted

_UNKNOWN_ISSUER = (18, 19, 20, 21)  # OpenSSL's codes; a wrong name or an expired certificate has another


def with_first_contact(credentials: Credentials, accepts: Callable[[Url, str], bool]) -> Credentials:
    """Returns credentials that trust the host's own certificate, if the user accepts its fingerprint.

    No login is sent here. Any failure but an unknown CA is left for the first call to report.
    """
    for url in credentials.urls:
        try:
            handshake(url, tls_context(credentials))
        except ssl.SSLCertVerificationError as error:
            if error.verify_code in _UNKNOWN_ISSUER:
                return _pinned(credentials, url, accepts)
        except OSError:
            continue
        break
    return credentials


def _pinned(credentials: Credentials, url: Url, accepts: Callable[[Url, str], bool]) -> Credentials:
    try:
        certificate = handshake(url, tls_context(replace(credentials, insecure=True)))
    except OSError as error:
        raise Unreachable(f"the connection to {url} broke ({error})") from error
    if not accepts(url, hashlib.sha256(certificate).digest().hex(":").upper()):
        raise Untrusted(f"the certificate of {url} was not accepted, so no login was sent")
    return replace(credentials, urls=(url,), ca_pem=ssl.DER_cert_to_PEM_cert(certificate))


def lasting_ca(client: Client) -> tuple[str, bool]:
    """Returns the CA for the controller, and whether Proxmox's certificate passes with it.

    That is the datacenter's root CA, unless only the CA that the admin gave vouches for the certificate.
    """
    root, given = _root_ca(client), client.credentials.ca_pem
    for ca_pem in filter(None, (root, given)):
        checked = Client(replace(client.credentials, ca_pem=ca_pem, insecure=False))
        with closing(checked.transport), suppress(Untrusted):
            checked.version()
            return ca_pem, True
    return root, False


def _root_ca(client: Client) -> str:
    for host in client.listing().hosts.values():
        with suppress(HostUnreachable):
            if host.is_up and (ca_pem := Administration(client.transport).root_ca(host.name)):
                return ca_pem
    raise Unreachable("no host tells its root CA")

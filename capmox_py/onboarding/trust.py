"""The admin's login to a Proxmox whose CA is not known yet, and the CA to use from then on."""

import hashlib
import ssl
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import replace

from capmox_py.onboarding.account import TOKEN
from capmox_py.onboarding.errors import OnboardingError
from capmox_py.proxmox.administration import Administration
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, Url, from_environment
from capmox_py.proxmox.endpoint import handshake, tls_context
from capmox_py.proxmox.errors import HostUnreachable, Unreachable, Untrusted

_UNKNOWN_ISSUER = (18, 19, 20, 21)  # OpenSSL's codes; a wrong name or an expired certificate has another
Accepts = Callable[[Url, str], bool]  # asks the user whether a certificate's fingerprint is the right one


def admin_login(
    variables: Mapping[str, str], accepts: Accepts, ask_password: Callable[[str], str], *, can_ask: bool
) -> Credentials:
    """Returns the environment's login. The token that an earlier run exported gives way to an admin's password."""
    environment = {**variables, "PROXMOX_USER": variables.get("PROXMOX_USER") or "root@pam"}
    has_password = bool(environment.get("PROXMOX_PASSWORD"))
    if environment.get("PROXMOX_TOKEN") == TOKEN and (has_password or can_ask):
        del environment["PROXMOX_TOKEN"]
    asks = can_ask and not (has_password or environment.get("PROXMOX_TOKEN"))
    # The password is asked for last, once it is known to whom it goes.
    credentials = from_environment(environment | ({"PROXMOX_PASSWORD": "to be asked"} if asks else {}))
    if credentials is None:
        raise OnboardingError("no Proxmox is named: set PROXMOX_URL, such as https://pve1:8006")
    if can_ask:
        credentials = with_first_contact(credentials, accepts)
    return replace(credentials, secret=ask_password(credentials.login)) if asks else credentials


def with_first_contact(credentials: Credentials, accepts: Accepts) -> Credentials:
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


def _pinned(credentials: Credentials, url: Url, accepts: Accepts) -> Credentials:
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

"""Tries each URL by itself, since the client's failover would hide one that is broken."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from capmox_py.doctor.findings import Finding, Status
from capmox_py.proxmox.client import Client
from capmox_py.proxmox.credentials import Credentials, Url
from capmox_py.proxmox.errors import ProxmoxError, Unauthorized, Untrusted


def check(credentials: Credentials) -> tuple[list[Finding], Credentials | None]:
    """Returns the findings, and the credentials narrowed to the first URL that works, if one does."""
    findings: list[Finding] = []
    first: tuple[Credentials, str] | None = None
    for urls in _as_written(credentials.urls):
        single = replace(credentials, urls=urls)
        try:
            version, fingerprint = _identify(single)
        except ProxmoxError as error:
            findings.append(Finding("tls" if isinstance(error, Untrusted) else "connection", "fail", str(error)))
            if isinstance(error, Unauthorized) and first is None:
                break  # the other URLs would say the same, after 3 s each
            continue
        first = first or (single, fingerprint)
        if fingerprint == first[1]:
            findings.append(_answered(single, version))
        else:
            message = f"{_name(single)} leads to another Proxmox cluster than {_name(first[0])}"
            findings.append(Finding("connection", "fail", message, "list only one cluster's URLs in PROXMOX_URL"))
    return ([*findings, _trust(credentials)], first[0]) if first else (findings, None)


def _as_written(urls: tuple[Url, ...]) -> Iterator[tuple[Url, ...]]:
    """Yields the URLs as the user wrote them. One without a port stands for two, of which one has to work."""
    rest = list(urls)
    while rest:
        count = 2 if rest[:2] == [replace(rest[0], port=8006), replace(rest[0], port=443)] else 1
        yield tuple(rest[:count])
        del rest[:count]


def _identify(credentials: Credentials) -> tuple[str, str]:
    client = Client(credentials)
    with closing(client.transport):
        return client.version(), client.transport.fingerprint()


def _name(credentials: Credentials) -> str:
    return str(credentials.urls[0]) if len(credentials.urls) == 1 else credentials.urls[0].host


def _answered(credentials: Credentials, version: str) -> Finding:
    status: Status = "ok" if version.partition(".")[0] in ("8", "9") else "warn"
    message = f"{_name(credentials)} is Proxmox VE {version}, and accepts {credentials.login}"
    return Finding("connection", status, message + "; only 8 and 9 are supported" * (status == "warn"))


def _trust(credentials: Credentials) -> Finding:
    if credentials.insecure:
        return Finding(
            "tls",
            "warn",
            "certificates are not checked, so whoever is on the way to Proxmox can take the login",
            "copy /etc/pve/pve-root-ca.pem from a host, name it in PROXMOX_CA_FILE, and unset PROXMOX_INSECURE",
        )
    authorities = "PROXMOX_CA_FILE and the system's CAs" if credentials.ca_pem else "the system's CAs"
    return Finding("tls", "ok", f"certificates are checked against {authorities}")

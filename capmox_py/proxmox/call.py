"""One request, and what its failure means. For a write, that is above all whether it can have been delivered."""

import io
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import requests
import urllib3
from proxmoxer import ResourceException

from capmox_py import limits
from capmox_py.proxmox import errors
from capmox_py.proxmox.credentials import Url
from capmox_py.proxmox.endpoint import Endpoint, ReplyTooLarge
from capmox_py.proxmox.errors import HostUnreachable, NoAnswer, ProxmoxError, Unreachable, Untrusted

HURRIED_SECONDS = 4  # for a read that others wait for. A silent guest agent takes 3 s to say so
READ_SECONDS = 10
WRITE_SECONDS = 35  # past Proxmox's own limit for forwarding, so that its verdict comes first

_NOT_FORWARDED = 595
_LOST_ON_THE_WAY = (502, 503, 504, 596, 597, 598, 599)  # the first three are a reverse proxy's


@dataclass(frozen=True)
class File:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Call:
    method: str
    template: str  # the path as Proxmox's API viewer spells it
    variables: Mapping[str, str | int] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict, repr=False)
    timeout_seconds: float | None = None
    probing: bool = False  # goes to a suspended host too
    hurried: bool = False  # a decision waits for it, and can do without the host

    @property
    def host(self) -> str | None:
        return str(self.variables["node"]) if "node" in self.variables else None

    @property
    def is_forwarded(self) -> bool:
        """Whether the URL's host passes the call on to `host`. It takes in an upload itself."""
        return self.host is not None and not self.is_upload

    @property
    def is_upload(self) -> bool:
        return self.template.endswith("/upload")

    @property
    def asks_agent(self) -> bool:
        """Whether it reads from a guest, which may hang or say anything while its host is well."""
        return "/agent/" in self.template and not self.is_write

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and not self.template.endswith(("/agent/ping", "/access/ticket"))

    def segments(self) -> list[str]:
        """Returns the path's segments, escaped. proxmoxer would escape none, and drop an empty one."""
        values = {name: quote(str(value), safe=":@!") for name, value in self.variables.items()}
        if "volume" in values:  # Proxmox takes its slash as it is, and some reverse proxies refuse an escaped one
            values["volume"] = values["volume"].replace("%2F", "/")
        if bad := [name for name, value in values.items() if not all(part.strip(".") for part in value.split("/"))]:
            raise errors.Refused(f"{self.variables[bad[0]]!r} is no valid {bad[0]}")
        return self.template.format(**values).strip("/").split("/")


class Interrupted(Exception):
    """The exchange broke off. `error` is for the caller if no retry helps."""

    def __init__(self, error: ProxmoxError, *, blames_url: bool, timed_out: bool = False) -> None:
        super().__init__(str(error))
        self.error = error
        self.blames_url = blames_url
        self.timed_out = timed_out


def send(call: Call, endpoint: Endpoint, headers: Mapping[str, str], login: str) -> Any:
    timeout_seconds = call.timeout_seconds or (WRITE_SECONDS if call.is_write else READ_SECONDS)
    parameters = {name: _encode(value) for name, value in call.parameters.items()}
    most_mib = limits.AGENT_REPLY_MIB if call.asks_agent else limits.REPLY_MIB
    try:
        with endpoint.client(headers, timeout_seconds, most_mib * 2**20) as api:
            data = getattr(api(call.segments()), call.method.lower())(**parameters)
    except ResourceException as answer:
        raise _for_answer(call, endpoint.url, answer, login) from answer
    except ReplyTooLarge:
        if call.asks_agent:
            raise errors.AgentRefused(f"the guest agent's reply is over the limit of {most_mib} MiB") from None
        message = f"the reply of {endpoint.url} to {call.template} is over the limit of {most_mib} MiB"
        raise Interrupted(_lost(call, message), blames_url=not call.is_forwarded, timed_out=True) from None
    except requests.RequestException as failure:
        raise _for_failure(call, endpoint.url, failure) from failure
    except (KeyError, TypeError) as failure:  # JSON, but without `data`
        raise _not_proxmox(call, endpoint.url) from failure
    if isinstance(data, dict) and isinstance(data.get("errors"), bytes):  # proxmoxer's way to say: not JSON
        raise _not_proxmox(call, endpoint.url)
    return data


def _encode(value: object) -> object:
    if isinstance(value, File):
        stream = io.BytesIO(value.data)
        stream.name = value.name
        return stream
    if isinstance(value, io.IOBase):
        value.seek(0)  # an earlier attempt may have read some of it
    return int(value) if isinstance(value, bool) else value


def _for_answer(call: Call, url: Url, answer: Any, login: str) -> Exception:
    status, text = answer.status_code, str(answer.content)
    if status == _NOT_FORWARDED and call.is_forwarded:
        return HostUnreachable(f"host {call.host} cannot be reached ({text})")
    if status == _NOT_FORWARDED:
        return Interrupted(Unreachable(f"pvedaemon at {url} cannot be reached ({text})"), blames_url=True)
    if status == 500 and errors.lacks_quorum(text):
        return Interrupted(errors.no_quorum(f"host {call.host}" if call.is_forwarded else url), blames_url=True)
    if status in _LOST_ON_THE_WAY:
        blames_url = status < _NOT_FORWARDED or not call.is_forwarded
        who = url if blames_url else f"host {call.host}"
        return Interrupted(_lost(call, f"{who} did not answer ({status} {text})"), blames_url=blames_url)
    if status == 404:  # Proxmox's API never says that
        return _not_proxmox(call, url)
    return errors.for_answer(status, text, answer.errors, login)


def _for_failure(call: Call, url: Url, failure: requests.RequestException) -> Interrupted:
    causes = list(_causes(failure))
    if distrust := next((cause for cause in causes if isinstance(cause, ssl.SSLCertVerificationError)), None):
        message = (
            f"the certificate of {url} is not trusted ({distrust.verify_message}); use a name that it lists, and give "
            "its CA as PROXMOX_CA_FILE or the Secret's `root_ca`, or set `insecure`. Unless the host has an ACME or "
            "custom certificate, its CA is /etc/pve/pve-root-ca.pem"
        )
        return Interrupted(Untrusted(message), blames_url=True)
    cause = getattr(causes[-1], "strerror", None) or str(causes[-1])
    if any(isinstance(cause, urllib3.exceptions.ConnectTimeoutError) for cause in causes):  # a refusal is one too
        message = f"cannot connect to {url} ({cause}); check the URL, and that Proxmox is up"
        return Interrupted(Unreachable(message), blames_url=True)
    if any(isinstance(cause, TimeoutError) for cause in causes):
        message = f"{f'host {call.host}' if call.is_forwarded else url} did not answer in time"
        return Interrupted(_lost(call, message), blames_url=not call.is_forwarded, timed_out=True)
    return Interrupted(_lost(call, f"the connection to {url} broke ({cause})"), blames_url=True)


def _not_proxmox(call: Call, url: Url) -> Interrupted:
    return Interrupted(_lost(call, f"what answers at {url} is not the Proxmox API; check the URL"), blames_url=True)


def _lost(call: Call, message: str) -> ProxmoxError:
    return NoAnswer(message) if call.is_write else Unreachable(message)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Stops at the system's own error: what lies beyond is whatever the caller happened to be handling."""
    while error:
        yield error
        if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
            return
        error = error.__cause__ or error.__context__

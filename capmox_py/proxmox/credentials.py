"""Where a Proxmox is and how to log in, from the environment or from a Secret."""

import base64
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from capmox_py import limits
from capmox_py.proxmox.errors import BadCredentials

_KEYS = ("url", "token", "secret", "user", "password", "insecure")
_TRUE = ("1", "on", "true", "yes", "y")
_FALSE = ("0", "off", "false", "no", "n")


@dataclass(frozen=True)
class Url:
    host: str
    port: int
    prefix: str = ""  # the path that a reverse proxy puts before /api2

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1")

    def __str__(self) -> str:
        return f"https://{self.authority}/{self.prefix}".rstrip("/")


@dataclass(frozen=True)
class Credentials:
    urls: tuple[Url, ...]
    login: str  # user@realm, or user@realm!name for a token
    secret: str = field(repr=False)
    ca_pem: str | None = field(default=None, repr=False)  # trusted beside the system's CAs
    insecure: bool = False

    @property
    def is_token(self) -> bool:
        return "!" in self.login

    @property
    def is_root(self) -> bool:
        """Whether the login is root. A token never is, not even root's own."""
        return self.login == "root@pam"


def from_environment(environment: Mapping[str, str]) -> Credentials | None:
    """Reads the PROXMOX_ variables. Returns None if they name no Proxmox."""
    names = {key: f"PROXMOX_{key.upper()}" for key in _KEYS}
    values = {key: environment.get(names[key], "") for key in _KEYS}
    if not values["url"].strip():
        return None
    values["root_ca"], names["root_ca"] = _ca_of(environment)
    return _credentials(values, names)


def from_secret(data: Mapping[str, str], environment: Mapping[str, str]) -> Credentials:
    """Reads a Secret's data. The environment supplies only the defaults for how the server is trusted."""
    names = {key: f"the key `{key}`" for key in (*_KEYS, "root_ca")}
    values = {key: data.get(key, "") for key in names}
    if not values["insecure"].strip():
        values["insecure"], names["insecure"] = environment.get("PROXMOX_INSECURE", ""), "PROXMOX_INSECURE"
    if not values["root_ca"].strip():
        values["root_ca"], names["root_ca"] = _ca_of(environment)
    return _credentials(values, names)


def _credentials(raw: Mapping[str, str], names: Mapping[str, str]) -> Credentials:
    _check_limits(raw, names)
    values = {key: value.strip() for key, value in raw.items()}
    values["password"] = raw["password"].rstrip("\r\n")  # a password may well begin or end with a blank
    urls = tuple(url for text in values["url"].split(",") if text.strip() for url in _urls(text.strip(), names["url"]))
    if not urls:
        raise BadCredentials(f"{names['url']} is missing; set it to Proxmox's address, such as https://pve1:8006")
    login, secret = _login(values, names)
    insecure = values["insecure"].lower()
    if insecure not in ("", *_TRUE, *_FALSE):
        raise BadCredentials(f"{names['insecure']} must be true or false, not {insecure!r}")
    return Credentials(urls, login, secret, _checked_ca(values["root_ca"], names["root_ca"]), insecure in _TRUE)


def _check_limits(raw: Mapping[str, str], names: Mapping[str, str]) -> None:
    for key, value in raw.items():
        if len(value) > 1024 * (most_kib := limits.CA_KIB if key == "root_ca" else limits.CREDENTIAL_KIB):
            raise BadCredentials(f"{names[key]} is over the limit of {most_kib} KiB")
    if raw["url"].strip(", ").count(",") >= limits.URLS:
        raise BadCredentials(f"{names['url']} is over the limit of {limits.URLS} URLs")


def _login(values: Mapping[str, str], names: Mapping[str, str]) -> tuple[str, str]:
    """Returns the login and its secret. No error shows a value, since people paste the secret into the wrong field."""
    if values["token"]:
        if not re.fullmatch(r"[^\s:/]+@[\w.-]+![\w.-]+", values["token"], re.ASCII) or not values["token"].isascii():
            raise BadCredentials(f"{names['token']} must be the token's ID alone, in the form user@realm!name")
        if not re.fullmatch(r"[!-~]+", values["secret"]):
            raise BadCredentials(f"{names['secret']} must be the token's secret, in one piece")
        return values["token"], values["secret"]
    if values["user"] and values["password"]:
        if not re.fullmatch(r"[^\s:/!]+@[\w.-]+", values["user"]):
            raise BadCredentials(f"{names['user']} must have the form user@realm, such as root@pam")
        return values["user"], values["password"]
    raise BadCredentials(
        f"no login: set {names['token']} and {names['secret']}, or {names['user']} and {names['password']}"
    )


def _urls(text: str, name: str) -> list[Url]:
    """Returns the URLs to try. Without a port they are Proxmox's 8006, and then 443, which CAPMOX assumes."""
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        ports = [parts.port] if parts.port else [8006, 443]
    except ValueError:
        parts = None
    if not parts or parts.scheme != "https" or parts.username or not re.fullmatch(r"[\w.:-]+", parts.hostname or ""):
        raise BadCredentials(f"{name} must be an HTTPS address without a login in it, such as https://pve1:8006")
    prefix = re.sub(r"/api2(/json)?$", "", parts.path.rstrip("/")).strip("/")
    return [Url(str(parts.hostname), port, prefix) for port in ports]


def _ca_of(environment: Mapping[str, str]) -> tuple[str, str]:
    """Returns the CA, and the variable that gave it. PROXMOX_CA_B64 is what `setup` prints and clusterctl reads."""
    if (pem := _read_ca_file(environment)) or not environment.get("PROXMOX_CA_B64", "").strip():
        return pem, "PROXMOX_CA_FILE"
    try:
        return base64.b64decode(environment["PROXMOX_CA_B64"]).decode(errors="replace"), "PROXMOX_CA_B64"
    except ValueError as error:
        raise BadCredentials("PROXMOX_CA_B64 must be a PEM certificate in base64") from error


def _read_ca_file(environment: Mapping[str, str]) -> str:
    path = environment.get("PROXMOX_CA_FILE", "").strip()
    try:
        return Path(path).read_text("utf-8-sig", errors="replace") if path else ""
    except OSError as error:
        raise BadCredentials(f"PROXMOX_CA_FILE: cannot read {path}: {error.strerror}") from error


@lru_cache(maxsize=32)  # each reconcile reads its credentials
def _checked_ca(pem: str, name: str) -> str | None:
    if not pem:
        return None
    pem = pem.encode("ascii", "ignore").decode()  # the ssl module refuses a bundle for an accent in a comment
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError) as error:
        raise BadCredentials(f"{name} holds no PEM certificate; it takes /etc/pve/pve-root-ca.pem of a host") from error
    return pem

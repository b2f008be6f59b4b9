"""`capmox-py setup`."""

import base64
import os
import shlex
import sys
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from capmox_py.cli.errors import CommandError
from capmox_py.cli.output import complain, console, text
from capmox_py.cli.signals import interrupt_on_signal

if TYPE_CHECKING:
    from capmox_py.proxmox.credentials import Credentials, Url


def setup(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Change nothing, and print the commands to run on a Proxmox host.")
    ] = False,
) -> None:
    """Make the controller's roles, user, token and ACLs in Proxmox.

    It needs PROXMOX_URL and an admin's login. On a terminal it asks for the password of PROXMOX_USER (by default
    root@pam), unless PROXMOX_PASSWORD or PROXMOX_TOKEN is set. It prints `export` lines for the new token and the CA.
    A second run makes only what is missing.

    \b
    Examples:
      eval "$(capmox-py setup)"
      capmox-py setup --dry-run
    """
    from capmox_py.onboarding import account, trust
    from capmox_py.proxmox.client import Client

    interrupt_on_signal()
    client = Client(_admin_login(account.TOKEN))
    with closing(client.transport):
        plan = account.plan(client)
        for note in plan.notes:
            complain("note", note)
        if dry_run:
            print(*(f"{shlex.join(change.command)}\n" for change in plan.changes), sep="", end="")
            return
        ca_pem, is_verified = trust.lasting_ca(client)
        secret = account.carry_out(client, plan, _tell)
    variables = {"PROXMOX_TOKEN": account.TOKEN, "PROXMOX_SECRET": secret} if secret else {}
    for name, value in (variables | {"PROXMOX_CA_B64": base64.b64encode(ca_pem.encode()).decode()}).items():
        print(f"export {name}={shlex.quote(value)}", flush=True)
    _advise(client.credentials, is_verified)


def _admin_login(own_token: str) -> "Credentials":
    """Returns the environment's login. The token that an earlier run exported gives way to an admin's."""
    from capmox_py.onboarding.trust import with_first_contact
    from capmox_py.proxmox.credentials import from_environment

    environment, can_ask = dict(os.environ), sys.stdin.isatty()
    has_password = bool(environment.get("PROXMOX_PASSWORD"))
    if environment.get("PROXMOX_TOKEN") == own_token and (has_password or can_ask):
        del environment["PROXMOX_TOKEN"]
    environment["PROXMOX_USER"] = environment.get("PROXMOX_USER") or "root@pam"
    asks = can_ask and not (has_password or environment.get("PROXMOX_TOKEN"))
    # The password is asked for last, once it is known to whom it goes.
    credentials = from_environment(environment | ({"PROXMOX_PASSWORD": "to be asked"} if asks else {}))
    if credentials is None:
        raise CommandError("no Proxmox is named: set PROXMOX_URL, such as https://pve1:8006")
    if can_ask:
        credentials = with_first_contact(credentials, _accepts)
    if asks:
        password = typer.prompt(f"Password of {credentials.login}", hide_input=True, err=True)
        return replace(credentials, secret=password)
    return credentials


def _accepts(url: "Url", fingerprint: str) -> bool:
    _tell(f"No known CA has signed the certificate of {url}. Its SHA-256 fingerprint is")
    _tell(f"  {fingerprint}")
    return typer.confirm("Is that what the host shows under System > Certificates?", err=True)


def _tell(message: str) -> None:
    console(stderr=True).print(text(message), soft_wrap=True)


def _advise(login: "Credentials", is_verified: bool) -> None:
    if not is_verified:
        complain("warning", "Proxmox's certificate does not pass with this CA; use a name that it lists in PROXMOX_URL")
    elif login.insecure:
        complain("note", "Proxmox's certificate passes with this CA, so unset PROXMOX_INSECURE")
    if os.environ.get("PROXMOX_PASSWORD"):
        complain("warning", "unset PROXMOX_PASSWORD now, or `clusterctl init` stores it in the management cluster")

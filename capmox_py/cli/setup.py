"""`capmox-py setup`."""

import base64
import os
import shlex
import sys
from contextlib import closing
from functools import partial
from typing import Annotated

import typer

from capmox_py.cli.output import complain
from capmox_py.cli.progress import tell
from capmox_py.cli.signals import interrupt_on_signal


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
    client = Client(trust.admin_login(os.environ, _accepts, _ask_password, can_ask=sys.stdin.isatty()))
    with closing(client.transport):
        changes = account.plan(client, partial(complain, "note"))
        if dry_run:
            print(*(f"{shlex.join(change.command)}\n" for change in changes), sep="", end="")
            return
        ca_pem, is_verified = trust.lasting_ca(client)
        secret = account.carry_out(client, changes, partial(tell, stderr=True))
    variables = {"PROXMOX_TOKEN": account.TOKEN, "PROXMOX_SECRET": secret} if secret else {}
    for name, value in (variables | {"PROXMOX_CA_B64": base64.b64encode(ca_pem.encode()).decode()}).items():
        print(f"export {name}={shlex.quote(value)}", flush=True)
    if not is_verified:
        complain("warning", "Proxmox's certificate does not pass with this CA; use a name that it lists in PROXMOX_URL")
    elif client.credentials.insecure:
        complain("note", "Proxmox's certificate passes with this CA, so unset PROXMOX_INSECURE")
    if os.environ.get("PROXMOX_PASSWORD"):
        complain("warning", "unset PROXMOX_PASSWORD now, or `clusterctl init` stores it in the management cluster")


def _accepts(url: object, fingerprint: str) -> bool:
    tell(f"No known CA has signed the certificate of {url}. Its SHA-256 fingerprint is", stderr=True)
    tell(f"  {fingerprint}", stderr=True)
    return typer.confirm("Is that what the host shows under System > Certificates?", err=True)


def _ask_password(login: str) -> str:
    return str(typer.prompt(f"Password of {login}", hide_input=True, err=True))

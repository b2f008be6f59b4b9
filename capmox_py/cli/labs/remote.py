"""Lets another process change the simulated Proxmox of a running lab. A lab on a real Proxmox offers no way in."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import requests

from capmox_py.cli.errors import CommandError
from capmox_py.cli.labs.files import private_file

_FILE = "simulator.json"
_TIMEOUT_SECONDS = 30


def offered(state_dir: Path, environment: Mapping[str, str]) -> AbstractContextManager[None]:
    """Keeps the simulator's URL and token in a file, for `set_host` to find."""
    return private_file(state_dir / _FILE, json.dumps(environment))


def set_host(state_dir: Path, name: str, state: str) -> None:
    try:
        env = json.loads((state_dir / _FILE).read_bytes())
        with requests.Session() as session:
            session.trust_env = False  # no proxy stands between two processes of one machine
            answer = session.put(
                f"{env['PROXMOX_URL']}/simulator/host",
                data={"name": name, "state": state},
                headers={"Authorization": f"PVEAPIToken={env['PROXMOX_TOKEN']}={env['PROXMOX_SECRET']}"},
                verify=env["PROXMOX_CA_FILE"],
                timeout=_TIMEOUT_SECONDS,
            )
        refusal = answer.json().get("message")
    except (OSError, ValueError, LookupError, TypeError) as error:  # a lab that was killed leaves its file behind
        advice = "start `capmox-py lab` without --real, or name its --state-dir"
        raise CommandError(f"no simulated lab is running in {state_dir}; {advice}") from error
    if refusal:
        raise CommandError(refusal)

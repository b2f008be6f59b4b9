"""The files that a lab leaves in its folder for the user."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from tempfile import NamedTemporaryFile

from capmox_py.lab.kubernetes import ApiServer

_PROXMOX = [f"PROXMOX_{name}" for name in ("URL", "TOKEN", "SECRET", "USER", "PASSWORD", "CA_FILE", "INSECURE")]


def sample_cluster() -> str:
    """Manifests that fit the sample datacenter."""
    return (resources.files(__package__) / "cluster.yaml").read_text()


def write_sample(state_dir: Path) -> Path:
    """One that is there stays: the user may have edited it."""
    path = state_dir / "cluster.yaml"
    if not path.exists():
        path.write_text(sample_cluster())
    return path


@contextmanager
def env_file(state_dir: Path, server: ApiServer, environment: Mapping[str, str]) -> Iterator[Path]:
    """It appears whole, for its owner alone, and is there for as long as the lab is ready."""
    # Each is set, if only to nothing, so that no login of another Proxmox lingers in the user's shell.
    values = {"KUBECONFIG": str(server.kubeconfig)} | {name: environment.get(name, "") for name in _PROXMOX}
    if ca_file := values["PROXMOX_CA_FILE"].strip():
        values["PROXMOX_CA_FILE"] = str(Path(ca_file).resolve())
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in values.items()]
    lines.append(f'export PATH={shlex.quote(str(server.bin_dir))}{os.pathsep}"$PATH"\n')
    with NamedTemporaryFile("w", dir=state_dir, delete=False) as draft:
        draft.writelines(lines)
    path = Path(draft.name).replace(server.env_file)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)

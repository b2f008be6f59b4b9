"""The files that a lab leaves in its folder for the user."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from tempfile import NamedTemporaryFile

_PROXMOX = [f"PROXMOX_{name}" for name in ("URL", "TOKEN", "SECRET", "USER", "PASSWORD", "CA_FILE", "INSECURE")]


def sample_cluster() -> str:
    """Returns manifests that fit the sample datacenter."""
    return (resources.files(__package__) / "cluster.yaml").read_text()


def write_sample(state_dir: Path) -> Path:
    """Writes the sample manifests, unless the file exists: the user may have edited it."""
    path = state_dir / "cluster.yaml"
    if not path.exists():
        path.write_text(sample_cluster())
    return path


def env_script(kubeconfig: Path, bin_dir: Path, environment: Mapping[str, str]) -> str:
    """Returns the `export` lines that point kubectl and capmox-py at the lab."""
    # Each is set, if only to nothing, so that no login of another Proxmox lingers in the user's shell.
    values = {"KUBECONFIG": str(kubeconfig)} | {name: environment.get(name, "") for name in _PROXMOX}
    if ca_file := values["PROXMOX_CA_FILE"].strip():
        values["PROXMOX_CA_FILE"] = str(Path(ca_file).resolve())
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in values.items()]
    return "".join(lines) + f'export PATH={shlex.quote(str(bin_dir))}{os.pathsep}"$PATH"\n'


@contextmanager
def private_file(path: Path, content: str) -> Iterator[None]:
    """Keeps a file that only its owner can read. It appears whole, so that its presence can say the lab is ready."""
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)

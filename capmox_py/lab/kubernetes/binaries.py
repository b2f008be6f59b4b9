"""Finds the Kubernetes programs, or installs them into the user's cache folder."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path

from capmox_py.lab.kubernetes.errors import LabError

PACKAGES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "kustomize"]
REQUIRED = ["etcd", "kube-apiserver"]


def find_binaries() -> Path:
    """The folder that holds etcd, kube-apiserver and, unless KUBEBUILDER_ASSETS lacks them, the other programs."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        if missing := [name for name in REQUIRED if not shutil.which(name, path=assets)]:
            raise LabError(f"KUBEBUILDER_ASSETS={assets} has no {' or '.join(missing)}; unset it to download them")
        return Path(assets).resolve()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "capmox-py"
    prefix = cache / f"kubernetes-{hashlib.sha256(' '.join(PACKAGES).encode()).hexdigest()[:8]}"
    try:
        _install_once(prefix)
    except OSError as error:
        raise LabError(f"cannot install Kubernetes into {prefix}: {error}") from error
    return prefix / "bin"


def _install_once(prefix: Path) -> None:
    """The marker is written last, so an install that was interrupted is done again."""
    marker = prefix / "complete"
    if marker.exists():
        return
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        print(f"Installing Kubernetes into {prefix} (a download of 160 MB, the first time only)", file=sys.stderr)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(prefix))
            marker.touch()


async def _install(prefix: Path) -> None:
    try:
        import rattler
    except ImportError:
        raise LabError("the lab needs py-rattler: pip install 'capmox-py[lab]', or set KUBEBUILDER_ASSETS") from None
    try:
        records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, show_progress=True)
    except Exception as error:  # rattler's exceptions share no base class
        cause = " ".join(str(error).split())
        raise LabError(
            f"cannot download Kubernetes: {cause}; try again, or set KUBEBUILDER_ASSETS to a folder with its programs"
        ) from error

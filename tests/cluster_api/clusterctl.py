"""The real clusterctl, with a local repository of Cluster API and of two releases of this project."""

import os
import shutil
import subprocess
from pathlib import Path

import yaml

from capmox_py import __version__
from tests.release.files import IMAGE, PROJECT

# For each provider: its name, its type, its label, and the prefix of its files in CLUSTER_API_DIR.
PROVIDERS = [
    ("cluster-api", "CoreProvider", "cluster-api", "core"),
    ("kubeadm", "BootstrapProvider", "bootstrap-kubeadm", "bootstrap"),
    ("kubeadm", "ControlPlaneProvider", "control-plane-kubeadm", "control-plane"),
]
FILES = ["clusterctl", "metadata.yaml"]
FILES += [f"{prefix}-{part}" for *_, prefix in PROVIDERS for part in ("manager", "components.yaml")]
VERSION = f"v{__version__}"
SERIES, _, PATCH = VERSION.rpartition(".")
LATER_VERSIONS = [f"{SERIES}.{int(PATCH) + n}" for n in (1, 2)]  # the same files, to upgrade to


class Clusterctl:
    def __init__(self, programs, folder):
        self._program, self._folder = programs / "clusterctl", folder
        self.managers = {label: programs / f"{prefix}-manager" for *_, label, prefix in PROVIDERS}
        ours = Path(subprocess.check_output([PROJECT / "hack/release", folder, "--image", IMAGE], text=True).strip())
        for version in LATER_VERSIONS:
            shutil.copytree(ours.parent, ours.parent.with_name(version))
        providers = [{"name": "proxmox-py", "type": "InfrastructureProvider", "url": str(ours)}]
        version = subprocess.check_output([self._program, "version", "-o", "short"], env=self._env(), text=True).strip()
        for name, type, label, prefix in PROVIDERS:
            (release := folder / label / version).mkdir(parents=True)
            shutil.copy(programs / "metadata.yaml", release)
            url = shutil.copy(programs / f"{prefix}-components.yaml", release)
            providers.append({"name": name, "type": type, "url": str(url)})
        # clusterctl reads this even where it finds cert-manager installed.
        (cert_manager := folder / "cert-manager/v1.0.0/cert-manager.yaml").parent.mkdir(parents=True)
        cert_manager.write_text("{apiVersion: v1, kind: Namespace, metadata: {name: cert-manager}}\n")
        config = {"providers": providers, "cert-manager": {"url": str(cert_manager), "version": "v1.0.0"}}
        (folder / "clusterctl.yaml").write_text(yaml.safe_dump(config))

    def __call__(self, *arguments, **variables):
        """Runs clusterctl with no variables but these, and returns what it printed."""
        command = [self._program, *map(str, arguments), "--config", self._folder / "clusterctl.yaml"]
        result = subprocess.run(command, env=self._env() | variables, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def _env(self):
        offline = {"CLUSTERCTL_DISABLE_VERSIONCHECK": "true", "GOPROXY": "off"}
        return offline | {"PATH": os.environ["PATH"], "HOME": str(self._folder)}

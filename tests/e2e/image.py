"""Builds and runs the image with buildah, which needs neither a daemon nor a registry."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).parents[2]
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


class Buildah:
    def __init__(self, folder):
        self.command = ["buildah", "--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "vfs"]

    def __call__(self, *arguments):
        return subprocess.run(["nice", *self.command, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout

    def build(self, base_tar):
        base = self("from", "scratch").strip()
        self("add", base, base_tar, "/")
        self("copy", base, CA_BUNDLE, CA_BUNDLE)  # so that the build trusts whatever mirror this machine does
        self("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", base)
        self("config", "--env", f"PIP_CERT={CA_BUNDLE}", base)
        self("commit", "--quiet", "--rm", base, "localhost/base")
        options = ["--isolation=chroot", "--pull-never", "--build-arg", "BASE=localhost/base"]
        self("bud", *options, "--tag", "localhost/capmox-py", PROJECT)
        config = json.loads(self("inspect", "--type", "image", "localhost/capmox-py"))["OCIv1"]["config"]
        return Container(self, self("from", "--pull-never", "localhost/capmox-py").strip(), config)

    def remove_all(self):
        """Empties this instance's own storage, where vfs keeps a full copy of each layer."""
        self("rm", "--all")
        self("rmi", "--all", "--force")


@dataclass(frozen=True)
class Container:
    buildah: Buildah
    name: str
    config: dict

    def command(self, *arguments, options=()):
        """The command line that runs a program inside, as the image's user and on the host's network.

        `options` are those of `buildah run`, such as --volume and --env.
        """
        return [*self.buildah.command, "run", "--isolation=chroot", *options, self.name, "--", *arguments]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=120)

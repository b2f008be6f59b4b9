"""The disk image that a user names: a URL that a host downloads, or a file that is uploaded."""

import hashlib
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from capmox_py.onboarding.errors import OnboardingError
from capmox_py.proxmox.imports import Checksum

_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_FORMATS = {".qcow2": "qcow2", ".img": "qcow2", ".raw": "raw", ".vmdk": "vmdk"}  # Ubuntu's .img is a qcow2
_PACKED = (".gz", ".xz", ".bz2", ".zst", ".lzo", ".zip", ".tar", ".tgz", ".ova")


@dataclass(frozen=True)
class Image:
    name: str  # of its file
    format: str
    id: str  # tells it from other images, so that a second run finds the work of the first
    checksum: Checksum | None
    url: str | None = field(default=None, repr=False)  # it may hold a password or a signature
    path: Path | None = None

    @property
    def stored_name(self) -> str:
        """Its name in Proxmox, where the extension must state the format."""
        return f"capmox-py-{self.id}.{self.format}"

    @property
    def vm_name(self) -> str:
        return re.sub(r"[^a-zA-Z0-9]+", "-", PurePosixPath(self.name).stem)[:63].strip("-") or "template"


class Upload(io.FileIO):
    """An image's file under its name in Proxmox. It tells how much of it has been read, from 0 to 1."""

    def __init__(self, path: Path, name: str, on_progress: Callable[[float], None]) -> None:
        super().__init__(path)
        self.name, self._size_bytes, self._on_progress = name, path.stat().st_size, on_progress

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._on_progress(self.tell() / self._size_bytes)
        return data


def read_image(source: str, checksum: str | None) -> Image:
    expected = _checksum(checksum) if checksum is not None else None
    if "://" not in source:
        return _from_file(Path(source), expected)
    if not re.fullmatch(r"https?://[^\s/?#\[\]]+/\S*|https?://\[[0-9a-fA-F:]+\](:\d+)?/\S*", source):
        raise OnboardingError("the image must be a file, or an http or https URL that ends in the image's name")
    name = PurePosixPath(unquote(urlsplit(source).path)).name
    return Image(name, _format(name), _id(expected.digest if expected else source), expected, url=source)


def _from_file(path: Path, expected: Checksum | None) -> Image:
    algorithm = expected.algorithm if expected else "sha256"
    try:
        size_bytes, image_format = path.stat().st_size, _format(path.name)
        with path.open("rb") as file:
            actual = Checksum(algorithm, hashlib.file_digest(file, algorithm).hexdigest())
    except OSError as error:
        raise OnboardingError(f"cannot read {path}: {error.strerror}") from error
    if not size_bytes:
        raise OnboardingError(f"{path} is empty")
    if expected and actual != expected:
        raise OnboardingError(f"checksum mismatch: {path} has {actual.algorithm}:{actual.digest}")
    return Image(path.name, image_format, _id(actual.digest), actual, path=path)


def _checksum(text: str) -> Checksum:
    algorithm, _, digest = text.strip().lower().partition(":")
    if algorithm not in _ALGORITHMS:
        raise OnboardingError(f"--checksum must have the form sha256:HEX; Proxmox knows {', '.join(_ALGORITHMS)}")
    digits = 2 * hashlib.new(algorithm).digest_size
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", digest):
        raise OnboardingError(f"--checksum must have {digits} hexadecimal digits after {algorithm}:")
    return Checksum(algorithm, digest)


def _format(name: str) -> str:
    extension = PurePosixPath(name).suffix.lower()
    if extension in _PACKED:
        raise OnboardingError(f"{name} is packed, and Proxmox imports only a plain image; unpack it, and name the file")
    if extension not in _FORMATS:
        raise OnboardingError(f"{name or 'the image'} must end in {', '.join(_FORMATS)}, which states its format")
    return _FORMATS[extension]


def _id(origin: str) -> str:
    return hashlib.sha256(origin.encode(errors="replace")).hexdigest()[:16]

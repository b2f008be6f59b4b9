"""Disk images as files: what `qemu-img` would read from their headers, and fetching one as `wget` would."""

import http.client
import re
import struct
from contextlib import closing
from urllib.parse import urlsplit

from capmox_py.lab.pve.errors import ApiError

_QCOW2_HEADER = struct.Struct(">4sIQIIQ")  # magic, version, where the backing file's name is, its length, _, size
_VMDK_HEADER = struct.Struct("<4sIIQ")  # magic, version, flags, sectors
_SECTOR_BYTES = 512
_NETWORK_FAILURE, _SERVER_ERROR = 4, 8  # wget's exit codes


def disk_bytes(name: str, data: bytes) -> int:
    """Returns the size of the disk that an image holds. Its name states the format, and any bytes are a raw image."""
    header = data[:32].ljust(32, b"\0")
    if name.endswith(".qcow2"):
        magic, _, backing_file, _, _, size_bytes = _QCOW2_HEADER.unpack_from(header)
        if magic != b"QFI\xfb":
            raise ApiError(f"qemu-img: Could not open '{name}': Image is not in qcow2 format")
        if backing_file:
            raise ApiError(f"backing file not allowed for untrusted image '{name}'!")
        return int(size_bytes)
    if name.endswith(".vmdk"):
        magic, _, _, sectors = _VMDK_HEADER.unpack_from(header)
        if magic != b"KDMV":
            raise ApiError(f"qemu-img: Could not open '{name}': invalid VMDK image descriptor")
        return int(sectors) * _SECTOR_BYTES
    return len(data)


def fetch(url: str) -> bytes:
    """Downloads a file. A simulated host reaches only plain HTTP on 127.0.0.1, and follows no redirect."""
    exit_code = _NETWORK_FAILURE
    if local := re.fullmatch(r"http://127\.0\.0\.1:(\d{1,5})(/[!-~]*)", url):
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=30)) as connection:
                connection.request("GET", local[2])
                response = connection.getresponse()
                if response.status == http.client.OK:
                    return response.read()
                exit_code = _SERVER_ERROR
        except (OSError, ValueError, http.client.HTTPException):
            exit_code = _NETWORK_FAILURE
    raise ApiError(f"download failed: exit code {exit_code}")

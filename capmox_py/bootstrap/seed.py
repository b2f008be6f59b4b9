"""The NoCloud ISO that carries a machine's bootstrap data to its guest."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pycdlib

from capmox_py.bootstrap import cloud_init, ignition, talos
from capmox_py.bootstrap.errors import BootstrapError
from capmox_py.bootstrap.guest_network import GuestNetwork
from capmox_py.bootstrap.identity import Identity


@dataclass(frozen=True)
class Payload:
    """The `value` and `format` of a bootstrap Secret."""

    data: bytes = field(repr=False)
    format: str | None

    @property
    def is_ignition(self) -> bool:
        return self.format == "ignition"

    @property
    def is_talos(self) -> bool:
        """Returns whether the data is a Talos machine config. Its provider writes no format, so the keys must tell."""
        return all(re.search(key, self.data, re.MULTILINE) for key in (rb"^version: *v1alpha1\b", rb"^machine:"))


def check_payload(payload: Payload) -> None:
    """Raises BootstrapError if no guest could boot from this, so that it is known before anything is cloned."""
    # The Talos and k3s providers write no format, and RKE2's writes whatever its config has, which may be "".
    if payload.format not in (None, "", "cloud-config", "ignition"):
        raise BootstrapError(f"the bootstrap Secret's format is {payload.format[:32]!r}, not cloud-config or ignition")
    if not payload.data.strip():
        raise BootstrapError("the bootstrap Secret's value is empty")
    if payload.is_ignition:
        ignition.parse(payload.data)


def build_seed(payload: Payload, identity: Identity, network: GuestNetwork) -> bytes:
    """Returns the ISO. It holds time stamps, so the same input does not give the same bytes."""
    check_payload(payload)
    # The data is never parsed as cloud-config: it may be Jinja, MIME or gzip.
    files = {"user-data": payload.data, "meta-data": cloud_init.meta_data(identity)}
    if payload.is_ignition:
        files["user-data"] = ignition.extend(payload.data, identity, network)
        files["network-config"] = cloud_init.EMPTY_NETWORK_CONFIG
    elif payload.is_talos:
        files["network-config"] = cloud_init.network_config(talos.adapt(network))
    else:
        files |= {"network-config": cloud_init.network_config(network), "vendor-data": cloud_init.VENDOR_DATA}
    return _iso(files)


def _iso(files: Mapping[str, bytes]) -> bytes:
    iso = pycdlib.PyCdlib()
    iso.new(interchange_level=3, joliet=3, rock_ridge="1.09", vol_ident="cidata")
    for name, data in files.items():
        iso9660_path = f"/{name.upper().replace('-', '_')}.;1"
        iso.add_fp(io.BytesIO(data), len(data), iso9660_path, rr_name=name, joliet_path=f"/{name}")
    image = io.BytesIO()
    iso.write_fp(image)
    iso.close()
    return image.getvalue()

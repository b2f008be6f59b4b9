"""The privilege checks that depend on an option's value, which cloning and config writes share."""

from capmox_py.lab.pve import editing, options, properties
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Drive, Nic
from capmox_py.lab.pve.properties import Value
from capmox_py.lab.pve.routing import Request


def check_device(request: Request, key: str, value: Value) -> None:
    """Raises unless the caller may give a VM this bridge, CPU model or device of the host."""
    kind = options.kind_of(key)
    if kind == "net":
        settings = Nic.parse(value).settings
        if "bridge" in settings:
            vlan = f"/{settings['tag']}" if "tag" in settings else ""
            request.require(f"/sdn/zones/localnetwork/{settings['bridge']}{vlan}", "SDN.Use")
    elif kind in ("hostpci", "usb") and not request.caller.is_root:
        device = properties.parse(value, "host")
        if "mapping" in device:
            request.require(f"/mapping/{kind.removeprefix('host')}/{device['mapping']}", "Mapping.Use")
        elif device.get("host") != "spice":
            raise ApiError(f"only root can set '{key}' config for {'real' if kind == 'usb' else 'non-mapped'} devices")
    elif kind == "virtiofs":
        request.require(f"/mapping/dir/{properties.parse(value, 'dirid').get('dirid')}", "Mapping.Use")
    elif kind == "rng" and properties.parse(value, "source").get("source") == "/dev/hwrng":
        request.require("/mapping/hwrng", "Mapping.Use")
    elif key == "cpu" and request.datacenter.version >= 9:
        model = properties.parse(value, "cputype").get("cputype", "")
        if model.startswith("custom-"):
            request.require(f"/mapping/cpu/{model.removeprefix('custom-')}", "Mapping.Use")


def check_option(request: Request, key: str, value: Value | None) -> None:
    """Raises unless the caller may set an option to `value`, or take that value away."""
    if request.caller.is_root:
        return
    if key in options.DRIVES:
        drive = Drive.parse(value) if value else None
        if drive and drive.is_cloud_init:
            request.require_on_vm("VM.Config.Cloudinit")
        if drive:
            request.require_on_vm("VM.Config.CDROM" if drive.is_cdrom or drive.is_cloud_init else "VM.Config.Disk")
        return
    privilege = options.privilege_for(key)
    if privilege is None:
        raise ApiError(f"only root can set '{key}' config")
    if options.kind_of(key) == "serial" and value not in (None, "socket"):
        raise ApiError(f"only root can set '{key}' config for real devices")
    request.require_on_vm(privilege)
    if key == "startup":
        request.require("/", "Sys.Modify")
    if value:
        check_device(request, key, value)


def check_volume(request: Request, key: str, drive: Drive) -> None:
    """Raises unless the caller may allocate or attach what a drive names."""
    if drive.volid.startswith("/") and not request.caller.is_root:
        raise ApiError("Only root can pass arbitrary filesystem paths.")
    if not drive.storage:
        return
    path = f"/storage/{drive.storage}"
    if drive.volid.endswith(":cloudinit") or editing.new_disk_gib(drive) is not None:
        request.require(path, "Datastore.AllocateSpace")
        request.datacenter.image_storage(drive.storage, request.host, key)
    elif not request.may(path, "Datastore.Allocate") and (drive.is_cdrom or f"vm-{request.vmid}-" not in drive.volid):
        request.require(path, "Datastore.AllocateSpace|Datastore.Audit" if drive.is_cdrom else "Datastore.Allocate")

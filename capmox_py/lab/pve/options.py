"""The options of a VM's config: their syntax, and who may set them."""

import re

from capmox_py.lab.pve import properties, schema
from capmox_py.lab.pve.schema import FLAG, NUMBER, TEXT, Field, choice, integer, named, property_string, required

NIC_MODELS = (
    *("e1000", "e1000-82540em", "e1000-82544gc", "e1000-82545em", "e1000e", "i82551", "i82557b", "i82559er"),
    *("ne2k_isa", "ne2k_pci", "pcnet", "rtl8139", "virtio", "vmxnet3"),
)
_UUID = r"[a-fA-F0-9]{8}(?:-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}"
_ID_LIST = Field(pattern=r"\d+(?:-\d+)?(?:;\d+(?:-\d+)?)*")
_MAC = named(r"[0-9a-f][02468ace](:[0-9a-f]{2}){5}", "value does not look like a valid unicast MAC address")


def _each(field: Field, names: str) -> dict[str, Field]:
    return dict.fromkeys(names.split(), field)


def _numbered(prefix: str, count: int, field: Field) -> dict[str, Field]:
    return {f"{prefix}{index}": field for index in range(count)}


def _drive(extras: dict[str, Field]) -> Field:
    limits = (
        f"{unit}{direction}{burst}"
        for unit in ("bps", "mbps", "iops")
        for direction in ("", "_rd", "_wr")
        for burst in ("", "_max", "_length", "_max_length")
    )
    common = {
        "file": required(named(r"none|cdrom|/.+|[a-z][\w.-]*:.+", "unable to parse volume ID '{}'")),
        "format": choice("raw qcow qed qcow2 vmdk cloop"),
        "media": choice("cdrom disk"),
        "size": named(r"\d+(\.\d+)?(?-i:[KMGT])?", "value does not look like a valid disk size: {}"),
        "aio": choice("native threads io_uring"),
        "cache": choice("none writethrough writeback unsafe directsync"),
        "discard": choice("ignore on"),
        **_each(FLAG, "backup detect_zeroes replicate shared snapshot"),
        **_each(TEXT, "serial rerror werror cyls heads secs trans"),
        **dict.fromkeys(limits, NUMBER),
    }
    return property_string(common | extras, "file")


_NIC_PROPERTIES = property_string(
    {
        **dict.fromkeys((*NIC_MODELS, "macaddr"), _MAC),
        **_each(FLAG, "firewall host-tunnel link_down"),
        "model": Field(enum=NIC_MODELS),
        "bridge": named(r"[\w.-]+", "invalid bridge ID '{}'"),
        "mtu": integer(1, 65520),
        "queues": integer(0, 64),
        "rate": Field("number", minimum=0),
        "tag": integer(1, 4094),
        "trunks": _ID_LIST,
    },
    "model",
)


def _check_nic(text: str) -> None:
    assert _NIC_PROPERTIES.format
    _NIC_PROPERTIES.format(text)
    if not properties.parse(text, "model").keys() & {"model", *NIC_MODELS}:
        raise ValueError(f"format error\nmodel: {schema.MISSING}")


_NUMA_NODE = {
    "cpus": required(_ID_LIST),
    "hostnodes": _ID_LIST,
    "memory": NUMBER,
    "policy": choice("preferred bind interleave"),
}
_PCI_DEVICE = {
    "mapping": schema.CONFIG_ID,
    **_each(FLAG, "pcie rombar x-vga legacy-igd"),
    **_each(TEXT, "host mdev romfile driver device-id vendor-id sub-device-id sub-vendor-id"),
}
_SMBIOS = {
    "uuid": Field(pattern=_UUID),
    "base64": FLAG,
    **_each(Field(pattern=r"[A-Za-z0-9+/]+={0,2}"), "family manufacturer product serial sku version"),
}
_AGENT = {
    "enabled": required(FLAG),
    "type": choice("virtio isa"),
    **_each(FLAG, "freeze-fs freeze-fs-on-backup fstrim_cloned_disks guest-fsfreeze"),
}
_BOOT = {
    "legacy": Field(pattern="[acdn]{1,4}"),
    "order": named(r"(ide|sata|scsi|virtio|net|usb|hostpci)\d+", "invalid boot device '{}'", many=True),
}

DRIVES = {
    **_numbered("ide", 4, _drive(_each(TEXT, "model wwn") | {"ssd": FLAG})),
    **_numbered(
        "scsi", 31, _drive(_each(TEXT, "product vendor wwn queues") | _each(FLAG, "iothread ro scsiblock ssd"))
    ),
    **_numbered("virtio", 16, _drive(_each(FLAG, "iothread ro"))),
    **_numbered("sata", 6, _drive({"wwn": TEXT, "ssd": FLAG})),
    "efidisk0": _drive({"efitype": choice("2m 4m"), "ms-cert": TEXT, "pre-enrolled-keys": FLAG}),
    "tpmstate0": _drive({"version": choice("v1.2 v2.0")}),
}

OPTIONS = {
    **DRIVES,
    **_numbered("net", 32, Field(format=_check_nic)),
    **_numbered("numa", 8, property_string(_NUMA_NODE)),
    **_numbered("hostpci", 16, property_string(_PCI_DEVICE, "host")),
    **_numbered("ipconfig", 32, property_string(_each(TEXT, "ip ip6 gw gw6"))),
    **_numbered("serial", 4, Field(pattern=r"(/dev/.+|socket)")),
    **_numbered("parallel", 3, Field(pattern=r"/dev/parport\d+|/dev/usb/lp\d+")),
    **_numbered("unused", 256, TEXT),
    **_numbered("usb", 14, TEXT),
    **_numbered("virtiofs", 10, TEXT),
    **_each(FLAG, "acpi autostart ciupgrade freeze keephugepages kvm localtime numa onboot protection reboot"),
    **_each(FLAG, "tablet tdf template"),
    **_each(TEXT, "amd-sev args audio0 cdrom cicustom cipassword ciuser cpu hookscript ivshmem machine nameserver"),
    **_each(TEXT, "rng0 searchdomain spice_enhancements sshkeys startup vga watchdog"),
    **_each(integer(1), "cores smp sockets vcpus"),
    **_each(integer(0), "balloon migrate_speed"),
    "affinity": named(r"\d+(-\d+)?(,\d+(-\d+)?)*", "invalid cpuset '{}'"),
    "agent": property_string(_AGENT, "enabled"),
    "allow-ksm": schema.FLAG_SINCE_9,
    "arch": choice("x86_64 aarch64"),
    "bios": choice("seabios ovmf"),
    "boot": property_string(_BOOT, "legacy"),
    "bootdisk": Field(pattern=r"(ide|sata|scsi|virtio)\d+"),
    "citype": choice("configdrive2 nocloud opennebula"),
    "cpulimit": Field("number", minimum=0, maximum=128),
    "cpuunits": integer(1, 262144),
    "description": Field(max_length=8192),
    "hotplug": named(r"[01]|network|disk|cpu|memory|usb|cloudinit", "invalid hotplug feature '{}'", many=True),
    "hugepages": choice("any 2 1024"),
    "intel-tdx": Field(since=9),
    "keyboard": choice(
        "de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"
    ),
    "lock": choice("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
    "memory": property_string({"current": required(integer(16))}, "current"),
    "migrate_downtime": Field("number", minimum=0),
    "name": schema.DNS_NAME,
    "ostype": choice("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
    "scsihw": choice("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
    "shares": integer(0, 50000),
    "smbios1": property_string(_SMBIOS, max_length=512),
    "startdate": Field(pattern=r"(now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?)"),
    "tags": named(r"[a-z0-9_][a-z0-9_+.-]*", "invalid characters in tag", many=True),
    "vmgenid": Field(pattern=rf"(?:{_UUID}|[01])"),
    "vmstatestorage": schema.STORAGE,
}

SNAPSHOT_STATE = (
    *("parent", "snaptime", "snapstate", "vmstate"),
    *("runningcpu", "runningmachine", "running-nets-host-mtu"),
)
STORED = OPTIONS | dict.fromkeys(("meta", *SNAPSHOT_STATE), TEXT) | {"snaptime": integer(0)}
"""What a config file can hold. Proxmox writes the additions itself, and takes none of them from a client."""

# Drives and passed-through devices are judged by their values. Whatever else is missing here is for root alone.
_PRIVILEGES = {
    r"cores|sockets|smp|vcpus|cpu|cpulimit|cpuunits|numa\d*": "VM.Config.CPU",
    r"memory|balloon|shares|allow-ksm": "VM.Config.Memory",
    r"name|description|tags|agent|onboot|protection|ostype|bios|startup|autostart|keyboard|localtime"
    r"|migrate_downtime|migrate_speed|reboot|startdate|tdf|template": "VM.Config.Options",
    r"smbios1|machine|scsihw|hotplug|vga|acpi|kvm|tablet|watchdog|audio0|rng0"
    r"|(serial|usb|hostpci)\d+": "VM.Config.HWType",
    r"boot|bootdisk|vmstatestorage|(unused|virtiofs)\d+": "VM.Config.Disk",
    r"net\d+": "VM.Config.Network",
    r"ipconfig\d+|ci(custom|password|type|upgrade|user)|sshkeys|nameserver"
    r"|searchdomain": "VM.Config.Cloudinit|VM.Config.Network",
}


def privilege_for(option: str) -> str | None:
    """Returns the privilege that is needed to set or delete an option, or None if only root@pam may."""
    return next((privilege for names, privilege in _PRIVILEGES.items() if re.fullmatch(names, option)), None)


def kind_of(option: str) -> str:
    """Returns an option's name without its number: `net` for `net0`."""
    return option.rstrip("0123456789")

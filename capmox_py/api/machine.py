"""ProxmoxMachine: one VM."""

from typing import Annotated, Literal

from pydantic import Field

from capmox_py.api.base import INT32, INT64, Int32, Int64, Model, Positive32, StringSet, Text, Unique, cel, cel_only
from capmox_py.api.hints import MachineSchedulerHints
from capmox_py.api.meta import Conditions, Initialization, Object, Time
from capmox_py.api.network import DeviceName, NetworkSpec

_HEX = "[a-fA-F0-9]"
_PROVIDER_ID = f"^proxmox://{_HEX}{{8}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{12}}$"

Tag = Annotated[str, Field(pattern=r"^(?i)[a-z0-9_][a-z0-9_\-\+\.]*$")]
Tags = Annotated[list[Tag], Field(min_length=1), Unique()]
VmId = Annotated[int, Field(ge=100, le=999_999_999), INT64]
DiskFormat = Literal["raw", "qcow2", "vmdk"]
MatchPolicy = Literal["exact", "uniqueSubset", "bestSubset"]
# These go into Proxmox's comma-separated property strings, so they are held to the form of its own identifiers.
StorageName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]$")]
MappingName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]+$")]

# Without an earlier object to compare with, there is nothing for Python to check.
IMMUTABLE = cel_only("self == oldSelf", "cannot be changed")


class TemplateSelector(Model):
    """Finds the template VM by its tags. Matches on different hosts are taken for copies of one template."""

    match_tags: Tags
    """The tags to look for, in any case."""
    match_policy: MatchPolicy = "exact"
    """`exact` allows no other tags, `uniqueSubset` allows them, and `bestSubset` takes the template with the fewest."""
    use_machine_version: bool | None = None
    """Adds the Machine's Kubernetes version, such as `v1.34.0`, to the tags that must match."""


class VmIdRange(Model):
    """A range of VMIDs, with both ends included."""

    start: VmId
    """The lowest."""
    end: VmId
    """The highest."""

    rules = (cel("self.end >= self.start", lambda self: self.end >= self.start, "must not be below start", "end"),)


class BootVolume(Model):
    """The template's disk to grow."""

    disk: Text
    """Its key in the VM's config, such as `scsi0`."""
    size_gb: Annotated[int, Field(ge=5), INT32]
    """Its size in GiB, no less than in the template."""


class AdditionalVolume(Model):
    """An empty data disk, which is deleted with the VM."""

    disk: str = Field(pattern=r"^(scsi([12]?[0-9]|30)|virtio([0-9]|1[0-5])|sata[0-5]|ide[0-3])$")
    """A free key in the VM's config, such as `scsi1`."""
    size_gb: Positive32
    """Its size in GiB."""
    storage: StorageName | None = None
    """The storage to make it on. By default that of the VM's own disks."""


class Disks(Model):
    """A VM's disks."""

    boot_volume: Annotated[BootVolume, IMMUTABLE] | None = None
    """Grows the boot disk."""
    additional_volumes: Annotated[list[AdditionalVolume], Unique("disk")] | None = None
    """Data disks to add."""


class PciDevice(Model):
    """A PCI device to pass through."""

    mapping: MappingName
    """The Proxmox resource mapping to take one free device from."""
    pcie: bool | None = None
    """Attach it as PCI Express, which needs a template of machine type `q35`."""


class Checks(Model):
    """The checks of a started guest to leave out."""

    skip_qemu_guest_agent: bool | None = None
    """Do not wait for the guest agent, nor for cloud-init."""
    skip_cloud_init_status: bool | None = None
    """Do not wait for cloud-init. Talos and Flatcar need this."""


class MetadataSettings(Model):
    """Additions to the guest's cloud-init metadata."""

    provider_id_injection: bool
    """Add the key `provider-id`."""


class CommonMachineSpec(Model):
    """The fields that are the same in every version."""

    source_node: Text | None = None
    """The host that holds the template `templateID`."""
    template_id: Int32 | None = None
    """The VMID of the template to clone."""
    template_selector: TemplateSelector | None = None
    """Finds the template by tags, in place of `sourceNode` and `templateID`."""
    snap_name: str | None = None
    """The snapshot to clone from."""
    full: bool = True
    """Copy the disks. False makes a linked clone."""
    format: DiskFormat | None = None
    """The disk format of a full clone."""
    storage: str | None = None
    """The storage for a full clone's disks. By default the template's."""
    pool: str | None = None
    """The Proxmox resource pool for the VM to join."""
    description: str | None = None
    """Text for the VM's notes."""
    tags: Tags | None = None
    """Tags to add to the VM. They cannot be changed."""
    vm_id_range: VmIdRange | None = None
    """Take the lowest free VMID in this range, not Proxmox's next one."""
    num_sockets: Positive32 | None = None
    """CPU sockets. By default from the cluster's `limitRange`, else the template."""
    num_cores: Positive32 | None = None
    """Cores in each socket, with the same default."""
    checks: Checks | None = None
    """The checks of the started guest to leave out."""
    virtual_machine_id: Int64 | None = None
    """The VM's VMID. The controller sets it; use `vmIDRange` to choose one."""

    rules = (
        cel(
            "self.full || !has(self.format)",
            lambda self: self.full or self.format is None,
            "needs full: true",
            "format",
        ),
        cel(
            "self.full || !has(self.storage)",
            lambda self: self.full or self.storage is None,
            "needs full: true",
            "storage",
        ),
    )


class ProxmoxMachineSpec(CommonMachineSpec):
    """The VM to make. Edits have no effect once it is provisioned."""

    iso_storage: StorageName | None = None
    """The storage for the ISO that holds the bootstrap data. By default one on the host that takes ISOs."""
    memory_mib: Annotated[int, Field(ge=0, multiple_of=8), INT32] | None = None
    """Memory in MiB. Unset or 0 takes it from the cluster's `limitRange`, else the template."""
    cpu_type: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+=;,-]*$", max_length=512)] | None = None
    """Proxmox's `cpu` option, such as `host` or `x86-64-v3`. By default the template's."""
    disks: Disks | None = None
    """The boot disk's size, and data disks."""
    pci_devices: list[PciDevice] | None = Field(default=None, max_length=16)
    """Devices to pass through, such as GPUs. The machine waits for a host that has them free."""
    network: NetworkSpec
    """NICs, addresses and routes."""
    allowed_nodes: StringSet | None = None
    """The hosts to choose from, in place of the cluster's list."""
    scheduler_hints: MachineSchedulerHints | None = None
    """How to choose among the hosts."""
    metadata_settings: MetadataSettings | None = None
    """Additions to the guest's metadata."""
    provider_id: str | None = Field(default=None, min_length=46, max_length=46, pattern=_PROVIDER_ID)
    """`proxmox://` and the VM's SMBIOS UUID. The controller sets it."""


# These are on the machine and not on the spec's type, because a ClusterClass fills in its templates' source later.
HAS_SOURCE = cel(
    "has(self.templateSelector) || (has(self.templateID) && has(self.sourceNode))",
    lambda self: self.template_selector or (self.template_id is not None and self.source_node),
    "needs either templateSelector, or both sourceNode and templateID",
)
NODE_OR_SELECTOR = cel(
    "[has(self.sourceNode), has(self.templateSelector)].exists_one(c, c)",
    lambda self: (self.source_node is None) != (self.template_selector is None),
    "needs exactly one of sourceNode and templateSelector",
)
ID_OR_SELECTOR = cel(
    "[has(self.templateID), has(self.templateSelector)].exists_one(c, c)",
    lambda self: (self.template_id is None) != (self.template_selector is None),
    "needs exactly one of templateID and templateSelector",
)


class MachineAddress(Model):
    """One name or address of a machine."""

    type: Literal["Hostname", "ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS"]
    """What sort it is."""
    address: str = Field(min_length=1, max_length=256)
    """The name or address."""


class DeviceAddresses(Model):
    """The addresses of one NIC."""

    net: str = Field(min_length=4, pattern=r"^(net[0-9]+|default)$")
    """The NIC's name, or `default` for the addresses from the zone's pools."""
    ipv4: StringSet | None = None
    """IPv4 addresses, without prefix length."""
    ipv6: StringSet | None = None
    """IPv6 addresses, without prefix length."""


class NetworkStatus(Model):
    """The state of one NIC."""

    connected: bool
    """Whether its link is up."""
    mac_addr: str = Field(min_length=17, max_length=17, pattern=r"^([0-9A-Fa-f]{2}[:]){5}([0-9A-Fa-f]{2})$")
    """Its MAC address."""
    ip_addrs: StringSet | None = None
    """Its IP addresses."""
    network_name: DeviceName | None = None
    """Its name."""


class MachineSize(Model):
    """A VM's size after defaults and overrides."""

    memory_mib: Int64 | None = None
    """Its memory."""
    memory_request_mib: Int64 | None = None
    """The memory that is charged to its host."""
    sockets: Int32 | None = None
    """Its CPU sockets."""
    cores: Int32 | None = None
    """The cores in each socket."""
    cpu_request: str | None = None
    """The CPU that is charged to its host, as a quantity."""
    cpu_limit: str | None = None
    """The most CPU that it can use, as a quantity."""


class CommonMachineStatus(Model):
    """The fields that are the same in every version."""

    vm_status: str | None = None
    """`pending` or `ready`."""
    proxmox_node: str | None = None
    """The VM's host."""
    addresses: list[MachineAddress] | None = None
    """The hostname and every address, the first NIC's first."""
    bootstrap_data_provided: bool | None = None
    """Whether the bootstrap data has been attached to the VM."""
    task_ref: str | None = None
    """The Proxmox task that was last waited for."""
    retry_after: Time | None = None
    """CAPMOX's time for trying a failed task again. Kept so that its objects stay valid."""


class ProxmoxMachineStatus(CommonMachineStatus):
    """What the controller has seen of a machine."""

    conditions: Conditions | None = None
    """The machine's state, with reasons."""
    initialization: Initialization | None = None
    """Whether the VM has been provisioned."""
    failure_domain: str | None = None
    """That host's failure domain."""
    numa_nodes: list[Int32] | None = None
    """The host's NUMA nodes that the VM is bound to."""
    size: MachineSize | None = None
    """The VM's size after defaults and overrides."""
    interruptible: bool | None = None
    """True if the machine is preemptible. Cluster API then labels its Node `cluster.x-k8s.io/interruptible`."""
    ip_addresses: Annotated[list[DeviceAddresses], Unique("net")] | None = None
    """The addresses by NIC."""
    network: list[NetworkStatus] | None = None
    """CAPMOX defines this and never writes it. Kept so that the schemas match."""


class ProxmoxMachine(Object):
    """The Proxmox side of a Machine: one VM, cloned from a template."""

    kind: Literal["ProxmoxMachine"] = "ProxmoxMachine"
    spec: Annotated[ProxmoxMachineSpec, HAS_SOURCE, NODE_OR_SELECTOR, ID_OR_SELECTOR]
    """The VM to make. Edits have no effect once it is provisioned."""
    status: ProxmoxMachineStatus | None = None
    """What the controller has seen."""

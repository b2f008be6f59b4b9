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
    """Finds the template VM by its tags. Matches on different hosts count as copies of one template."""

    match_tags: Tags
    """The tags that the template must have. Upper and lower case are the same."""
    match_policy: MatchPolicy = "exact"
    """Whether the template may have other tags too. With `exact` it may not, and with `uniqueSubset` it may.
    `bestSubset` takes the template that has the fewest other tags."""
    use_machine_version: bool | None = None
    """Adds the Machine's Kubernetes version, such as `v1.34.0`, to the tags that must match."""


class VmIdRange(Model):
    """A range of VMIDs, with both ends included."""

    start: VmId
    """The lowest VMID to use."""
    end: VmId
    """The highest VMID to use."""

    rules = (cel("self.end >= self.start", lambda self: self.end >= self.start, "must not be below start", "end"),)


class BootVolume(Model):
    """The template's disk to grow."""

    disk: Text
    """The disk's key in the VM's config, such as `scsi0`."""
    size_gb: Annotated[int, Field(ge=5), INT32]
    """The disk's size in GiB. It must be at least as large as in the template."""


class AdditionalVolume(Model):
    """An empty data disk, which is deleted with the VM."""

    disk: str = Field(pattern=r"^(scsi([12]?[0-9]|30)|virtio([0-9]|1[0-5])|sata[0-5]|ide[0-3])$")
    """A free key in the VM's config, such as `scsi1`."""
    size_gb: Positive32
    """Its size in GiB."""
    storage: StorageName | None = None
    """The storage for the disk. By default it is the storage of the VM's other disks."""


class Disks(Model):
    """A VM's disks."""

    boot_volume: Annotated[BootVolume, IMMUTABLE] | None = None
    """Grows the boot disk. It cannot be changed later."""
    additional_volumes: Annotated[list[AdditionalVolume], Unique("disk")] | None = None
    """Empty data disks to add. They are deleted with the VM."""


class PciDevice(Model):
    """A PCI device to pass through."""

    mapping: MappingName
    """The name of a PCI resource mapping in Proxmox. The VM gets one free device of it."""
    pcie: bool | None = None
    """Attaches the device as PCI Express. The template's machine type must be `q35`."""


class Checks(Model):
    """The checks of a started guest to leave out."""

    skip_qemu_guest_agent: bool | None = None
    """The controller waits neither for the guest agent nor for cloud-init. Set this if the image has no guest agent."""
    skip_cloud_init_status: bool | None = None
    """The controller waits for the guest agent, but does not ask whether the guest has bootstrapped. Set this if the
    guest cannot answer, as with Talos, to avoid a warning."""


class MetadataSettings(Model):
    """Additions to the guest's cloud-init metadata."""

    provider_id_injection: bool
    """Adds the key `provider-id`, which holds the machine's provider ID."""


class CommonMachineSpec(Model):
    """The fields that are the same in every version."""

    source_node: Text | None = None
    """The host that holds the template. Set it together with `templateID`."""
    template_id: Int32 | None = None
    """The VMID of the template to clone."""
    template_selector: TemplateSelector | None = None
    """Finds the template by its tags, in place of `sourceNode` and `templateID`. Matches on different hosts count as
    copies of one template."""
    snap_name: str | None = None
    """The template's snapshot to clone from."""
    full: bool = True
    """Makes a full clone, which copies the disks. Set it to false for a linked clone."""
    format: DiskFormat | None = None
    """The disk format of a full clone."""
    storage: str | None = None
    """The storage for a full clone's disks. By default it is the template's storage."""
    pool: str | None = None
    """The Proxmox resource pool for the VM to join."""
    description: str | None = None
    """The text of the VM's notes. By default the VM keeps the template's. The controller adds a last line that marks
    the VM as its own."""
    tags: Tags | None = None
    """Tags to add to those of the template. They cannot be changed later."""
    vm_id_range: VmIdRange | None = None
    """The VM gets the lowest free VMID in this range. By default the search starts at the next VMID that Proxmox
    suggests."""
    num_sockets: Positive32 | None = None
    """The number of CPU sockets. By default it comes from the cluster's `limitRange`, or else from the template."""
    num_cores: Positive32 | None = None
    """The number of cores in each socket. By default it comes from the cluster's `limitRange`, or else from the
    template."""
    checks: Checks | None = None
    """Turns off checks that the controller makes after it has started the VM."""
    virtual_machine_id: Int64 | None = None
    """The VM's VMID. The controller sets it. To choose a VMID, use `vmIDRange`."""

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
    """The VM to make. Edits do not change a VM that is already provisioned."""

    iso_storage: StorageName | None = None
    """The storage for the ISO that holds the bootstrap data. By default the controller picks one of the host's storages
    for ISOs."""
    memory_mib: Annotated[int, Field(ge=0, multiple_of=8), INT32] | None = None
    """The memory in MiB, as a multiple of 8. If it is unset or 0, it comes from the cluster's `limitRange`, or else
    from the template."""
    cpu_type: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+=;,-]*$", max_length=512)] | None = None
    """Proxmox's `cpu` option, such as `host` or `x86-64-v3`. By default the VM keeps the template's."""
    disks: Disks | None = None
    """The boot disk's size, and data disks."""
    pci_devices: list[PciDevice] | None = Field(default=None, max_length=16)
    """Devices to pass through, such as GPUs. The machine waits for a host that has them free."""
    network: NetworkSpec
    """NICs, addresses and routes."""
    allowed_nodes: StringSet | None = None
    """The hosts that this machine may be placed on. It replaces the cluster's `allowedNodes`."""
    scheduler_hints: MachineSchedulerHints | None = None
    """How the controller chooses a host. Tolerations add to the cluster's. Each other hint replaces the cluster's."""
    metadata_settings: MetadataSettings | None = None
    """Additions to the guest's cloud-init metadata."""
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
    """The kind of address."""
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
    """A VM's size, after `limitRange` and `resourceOverride` have been applied."""

    memory_mib: Int64 | None = None
    """Its memory in MiB."""
    memory_request_mib: Int64 | None = None
    """The memory in MiB that is charged to its host."""
    sockets: Int32 | None = None
    """Its CPU sockets."""
    cores: Int32 | None = None
    """The cores in each socket."""
    cpu_request: str | None = None
    """The CPU that is charged to its host, such as `2` or `1200m`."""
    cpu_limit: str | None = None
    """The most CPU that it can use, such as `2` or `1500m`."""


class CommonMachineStatus(Model):
    """The fields that are the same in every version."""

    vm_status: str | None = None
    """`pending` until the VM is provisioned, and `ready` from then on."""
    proxmox_node: str | None = None
    """The VM's host."""
    addresses: list[MachineAddress] | None = None
    """The VM's host name and all its addresses. Those of the first NIC come first."""
    bootstrap_data_provided: bool | None = None
    """Whether the bootstrap data has been attached to the VM."""
    task_ref: str | None = None
    """The Proxmox task that the controller is waiting for, while it provisions the VM."""
    retry_after: Time | None = None
    """The controller never sets this. It exists so that CAPMOX's objects stay valid."""


class ProxmoxMachineStatus(CommonMachineStatus):
    """What the controller has seen of a machine."""

    conditions: Conditions | None = None
    """The machine's state, with reasons."""
    initialization: Initialization | None = None
    """Whether the VM has been provisioned."""
    failure_domain: str | None = None
    """The failure domain of the VM's host."""
    numa_nodes: list[Int32] | None = None
    """The host's NUMA nodes that the VM is bound to."""
    size: MachineSize | None = None
    """The VM's size, after the cluster's `limitRange` and `resourceOverride` have been applied."""
    interruptible: bool | None = None
    """True if the machine is preemptible. Cluster API then labels its Node `cluster.x-k8s.io/interruptible`."""
    ip_addresses: Annotated[list[DeviceAddresses], Unique("net")] | None = None
    """The addresses by NIC."""
    network: list[NetworkStatus] | None = None
    """The controller never sets this. It exists so that the schema matches CAPMOX's."""


class ProxmoxMachine(Object):
    """The Proxmox side of a Machine: one VM, cloned from a template."""

    kind: Literal["ProxmoxMachine"] = "ProxmoxMachine"
    spec: Annotated[ProxmoxMachineSpec, HAS_SOURCE, NODE_OR_SELECTOR, ID_OR_SELECTOR]
    """The VM to make. Edits do not change a VM that is already provisioned."""
    status: ProxmoxMachineStatus | None = None
    """What the controller has seen."""

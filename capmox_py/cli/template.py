"""`capmox-py template import`."""

from functools import partial
from typing import Annotated

import typer

from capmox_py.cli.errors import CommandError
from capmox_py.cli.output import complain
from capmox_py.cli.progress import stage
from capmox_py.cli.signals import interrupt_on_signal

template = typer.Typer(name="template", help="Make template VMs.", no_args_is_help=True, rich_markup_mode=None)


@template.command("import")
def import_(
    source: Annotated[str, typer.Argument(metavar="URL-or-FILE", help="A .qcow2, .img, .raw or .vmdk disk image.")],
    tags: Annotated[
        str, typer.Option("--tags", metavar="TAGS", help="The tags that machines select it by: k8s,v1.34.3.")
    ],
    storage: Annotated[str, typer.Option(metavar="NAME", help="The storage for the template's disk.")],
    hosts: Annotated[
        str, typer.Option("--hosts", metavar="HOSTS", help="Such as pve1,pve2. By default, all hosts with the storage.")
    ] = "",
    checksum: Annotated[
        str | None, typer.Option(metavar="sha256:HEX", help="Refuse an image with another checksum.")
    ] = None,
    vmid: Annotated[
        int | None,
        typer.Option(min=100, max=999_999_999, metavar="N", help="The first VMID to use. By default, the lowest free."),
    ] = None,
    bridge: Annotated[
        str, typer.Option(metavar="NAME", help="Its NIC's bridge, unless a machine names one.")
    ] = "vmbr0",
) -> None:
    """Make a tagged template from a disk image.

    Shared storage gets one template, and local storage a copy on each host. It needs Proxmox VE 8.4 or later. After a
    failure or an interruption, run the same command again, and it does what is missing.

    \b
    Examples:
      capmox-py template import https://images.example.com/k8s.qcow2 --tags k8s,v1.34.3 --storage ceph
      capmox-py template import talos.raw --tags talos --storage local-lvm --hosts pve1,pve2
    """
    from capmox_py.cli.connect import connect
    from capmox_py.onboarding.images import read_image
    from capmox_py.onboarding.templates import Import, parse_tags
    from capmox_py.proxmox.errors import NoAnswer

    interrupt_on_signal()
    wanted_tags, wanted_hosts = parse_tags(tags), hosts.replace(",", " ").split()
    with connect(None) as client:
        image, warn = read_image(source, checksum), partial(complain, "warning")
        try:
            templates = Import(client, image, wanted_tags, storage, wanted_hosts, vmid, bridge, stage, warn).run()
        except KeyboardInterrupt:
            complain("note", "interrupted; run the same command again to finish")
            raise
        except NoAnswer as error:
            raise CommandError(f"{error}; run the same command again to finish") from error
    for each in templates:
        outcome = "is ready" if each.is_new else "was there already"
        print(f"template {each.vmid} on {each.host} {outcome}, tagged {', '.join(sorted(wanted_tags))}")

"""A Cluster API infrastructure provider for Proxmox VE. Every module is internal: the manual names what is public."""

__version__ = "0.2.0"

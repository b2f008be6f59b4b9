"""Typed calls to Proxmox. No exception of `requests` or proxmoxer leaves this package."""

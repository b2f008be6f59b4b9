"""What a Kubernetes controller needs, on plain dicts: client, informer, work queue, Events and Leases.

Nothing here knows of Proxmox.
"""

"""A ProxmoxLeftover: how a deleted machine hands its VM over to one, and how that one ends the VM."""

"""What a datacenter looks like, as plain values. The Proxmox client makes them and the scheduler reads them."""

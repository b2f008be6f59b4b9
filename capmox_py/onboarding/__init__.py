"""From a bare Proxmox to one that can run machines: an account, a template, and a trial of both."""

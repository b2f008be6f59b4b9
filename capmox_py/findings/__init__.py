"""What will go wrong, said before any clone. `plan`, `doctor` and the controller all ask here.

A finding only warns. What Proxmox would refuse is the scheduler's to refuse.
"""

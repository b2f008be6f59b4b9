"""A simulated Proxmox VE 8 or 9 behind HTTPS on loopback, as awkward as the real one.

    with Simulator(sample_lab()) as pve:        # or LabSpec.model_validate({...})
        pve.hurry()                             # tasks, boots, listings and 401s take no time
        connect(pve.env())                      # PROXMOX_URL, _TOKEN, _SECRET and _CA_FILE
        held = pve.faults.hold_task("qmclone")
        ...
        held.wait(); pve.set_host("pve1", "offline")
        assert [write.vmid for write in pve.calls.journal("clone")] == [100]

`Simulator` starts it and hands out credentials. Its base class, `Admin`, looks into the datacenter and changes it
behind a client's back. `calls` remembers the requests and what they did, and `faults` makes trouble on demand.

A request passes through `server`, `proxy` and `routing` to a handler in `endpoints`, which acts on the `Datacenter`.
"""

from capmox_py.lab.pve.access import PRIVILEGES
from capmox_py.lab.pve.calls import Call
from capmox_py.lab.pve.simulator import Simulator
from capmox_py.lab.pve.spec import LabSpec, sample_lab

__all__ = ["PRIVILEGES", "Call", "LabSpec", "Simulator", "sample_lab"]

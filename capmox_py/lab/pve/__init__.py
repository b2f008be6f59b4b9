"""A simulated Proxmox VE 8 or 9 behind HTTPS on loopback, as awkward as the real one.

    with Simulator(sample_lab()) as pve:        # or LabSpec.model_validate({...})
        pve.hurry()                             # tasks, boots, listings and 401s take no time
        connect(pve.env())                      # PROXMOX_URL, _TOKEN, _SECRET and _CA_FILE
        held = pve.faults.hold_task("qmclone")
        ...
        held.wait(); pve.set_host("pve1", "offline")
        assert [write.vmid for write in pve.calls.journal("clone")] == [100]

Getting in (`simulator.py`)
    `url` outlives any host; `url_of(host)` dies with that one. `ca_file`. `env()` is a token with every privilege, and
    `env("root@pam")` a password login. `add_token(id, {path: [privileges]})` returns such an env.
    `revoke_token`, `age_tickets`. `Simulator(spec, ca_key_usage=False)` has the root CA of older installations.

Looking (`admin.py`)
    `guests()` by VMID and `guest(vmid)` give `host`, `also_on`, `status`, `name`, `uuid`, `config`, `pending`, `lock`,
    `pool`, and once started `boot.cidata_sources`, `boot.files`, `boot.addresses`, `boot.memory_mib` and `actual_mib`.
    `isos()` and `disks()` give `volid`, `host`, `size_bytes` and `data`.
    `tasks(type)` gives `upid`, `exit_status` and `log`.

Acting behind a client's back (`admin.py`)
    `add_guest`, `clone_guest`, `remove_guest`, `edit_guest`, `lock_guest`, `migrate_guest`, `start_guest`,
    `stop_guest`, `pause_guest`, `reboot_guest`, `hibernate_guest`, `set_ha`, `set_pool`, `set_behaviour`,
    `add_address`, `renew_leases`, `keep_apart`, `clear_up_migration`; `add_iso`, `remove_volume`, `set_storage`;
    `set_host`, `upgrade_host`, `remove_host`, `cut_off`, `rejoin`, `set_bridges`, `set_quorum`,
    `freeze_statistics`, `refresh_listing`; `set_timing(clone=5, tasks={"qmstop": 20})` with the keys of `Timing`, and
    `hurry`.

The record (`calls.py`)
    `calls` iterates over the requests answered. `calls.matching("POST", "*/clone")`, `calls.counts`, `calls.total`,
    `calls.peak_in_flight`, `calls.clear()`. `calls.journal(action, vmid)` lists the writes that took effect on guests.
    `GET /simulator/calls` gives the counts to anyone, and `DELETE` there clears them.

Faults (`faults.py`)
    On requests, by method (`POST`, `PUT|POST`, `WRITE`, `*`) and a glob for the path: `faults.refuse`, `drop`,
    `lose_reply`, `deliver_late`, `before`, `after`. On tasks, by type and `Stage`: `fail_task`, `warn_task`,
    `hold_task`, `kill_task`. Each strikes once, unless `times`, `skip`, `probability`, `caller` or `vmid` say
    otherwise, and returns a `Fault` with `hits`, `wait()` and `release()`. Also `one_clone_at_a_time` and `clear`.
"""

from capmox_py.lab.pve.access import PRIVILEGES
from capmox_py.lab.pve.calls import Call, Write
from capmox_py.lab.pve.faults import Fault
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.simulator import Simulator
from capmox_py.lab.pve.spec import LabSpec, Timing, sample_lab
from capmox_py.lab.pve.storages import Volume

__all__ = ["PRIVILEGES", "Call", "Fault", "Guest", "LabSpec", "Simulator", "Timing", "Volume", "Write", "sample_lab"]

"""What HA does about a host that has left the quorum: it fences the host, and starts its HA guests elsewhere."""

from capmox_py.lab.pve import startup
from capmox_py.lab.pve.access import ROOT
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.endpoints.ha import blockers
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.timeline import Wait

_RECOVERED = ("started", "stopped", "migrate")
_ROUND_SECONDS = 10


def watch(datacenter: Datacenter, host: str) -> None:
    """Fences the host after `haFence`, unless it is back by then. One without HA guests is never fenced."""

    def is_back() -> bool:
        return datacenter.is_quorate_member(host)

    def fence() -> None:
        if not is_back() and _resources(datacenter, host):
            datacenter.power_off(host)  # its watchdog resets it, with the guests that HA does not manage
            recover()

    def recover() -> None:
        for guest in [] if is_back() else _resources(datacenter, host):
            _recover(datacenter, guest)
        if not is_back() and _resources(datacenter, host):
            datacenter.timeline.after(Wait(_ROUND_SECONDS), recover)

    datacenter.timeline.after(Wait(datacenter.timing.ha_fence, is_back), fence)


def _resources(datacenter: Datacenter, host: str) -> list[Guest]:
    return [guest for guest in datacenter.guests_on(host) if guest.ha_state in _RECOVERED]


def _recover(datacenter: Datacenter, guest: Guest) -> None:
    """Moves the config alone, so a VM with a local disk or ISO fails to start."""
    online = (name for name, host in datacenter.hosts.items() if host.state == "online")
    targets = [name for name in online if datacenter.has_quorum_on(name) and not blockers(datacenter, guest, name)]
    if not targets:
        return
    guest.host, guest.also_on = min(targets, key=lambda name: (len(_resources(datacenter, name)), name)), None
    guest.config.pop("lock", None)
    datacenter.note(guest, "migrate", ROOT)
    if guest.ha_state == "stopped":
        return
    try:
        startup.check(datacenter, guest, [])
    except ApiError:
        guest.ha_state = "error"
    else:
        guest.ha_state = "started"
        datacenter.power_on(guest)
        datacenter.note(guest, "start", ROOT)

"""The check against Proxmox's schema can fail."""

import pytest

from capmox_py.lab.pve import Call
from tests.contract.schema import problems_of

NIC = {
    "model": {"type": "string", "enum": ["virtio"], "default_key": 1},
    "virtio": {"alias": "mac", "keyAlias": "model"},
}
NIC |= {"mac": {"type": "string", "optional": 1}, "tag": {"type": "integer", "maximum": 4094, "optional": 1}}
FIELDS = {"vmid": {"type": "integer", "minimum": 100}, "net[n]": {"type": "string", "format": NIC, "optional": 1}}
ROUTES = {"/config": {"PUT": {"allowtoken": 1, "parameters": {"properties": FIELDS}}}}


@pytest.mark.parametrize(
    ("method", "params", "problems"),
    [
        ("PUT", {"vmid": "100", "net3": "virtio=02:00:00:00:00:01,tag=5"}, []),
        ("GET", {"vmid": "100"}, ["no such call"]),
        ("PUT", {"cores": "1"}, ["vmid is missing", "cores is unknown"]),
        ("PUT", {"vmid": "99"}, ["vmid: 99 is no integer from 100.0 to inf"]),
        (
            "PUT",
            {"vmid": "100", "net0": "e1000,vlan=5"},
            ["net0: model: e1000 is not allowed", "net0: vlan is unknown"],
        ),
    ],
)
def test_each_kind_of_mistake_is_found(method, params, problems):
    assert list(problems_of(Call(method, "/config", "/config", params, "a@pve!t", "pve1"), ROUTES)) == problems

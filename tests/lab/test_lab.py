"""What `capmox-py lab` refuses. tests/e2e drives a running one."""

import pytest

from capmox_py.cli.labs import remote
from tests.cli.builders import a_simulator, error_of, run


def test_a_simulated_lab_follows_no_secret_to_another_proxmox(stepped):
    rig = stepped
    rig.start(controller=False)
    rig.start_controller(only_proxmox=rig.pve.url)
    other = rig.simulate(rig.pve.spec)
    rig.cluster(credentialsRef=rig.credentials("login", other.env()))
    rig.reaches("CredentialsNotFound", rig.machine(), saying="lab --real")
    assert other.calls.total == 0

    rig.credentials("login", rig.pve.env())
    rig.provisioned()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--real"], "--real needs a Proxmox"),
        (["--real", "--simulate", "lab.yaml"], "leave one out"),
        (["--simulate", "missing.yaml"], "missing.yaml"),
    ],
)
def test_a_lab_that_cannot_start_says_why_in_one_line(tmp_path, arguments, message):
    assert message in error_of(run({}, "lab", "--state-dir", tmp_path, *arguments))


def test_a_real_lab_checks_its_login_first(tmp_path):
    with a_simulator() as pve:
        result = run(pve.env() | {"PROXMOX_SECRET": "wrong"}, "lab", "--real", "--state-dir", tmp_path)
    assert "rejects the login" in error_of(result)


@pytest.fixture
def pve(tmp_path):
    """The simulator of a lab that runs in `tmp_path`."""
    with a_simulator() as pve, remote.offered(tmp_path, pve.env()):
        yield pve


def test_a_host_is_switched_off_and_comes_back_with_its_onboot_guests(pve, tmp_path):
    host = pve.spec.hosts[0].name
    pve.add_guest(700, host, {"onboot": 1})
    pve.add_guest(701, host)

    assert run({}, "lab", "host", host, "offline", "--state-dir", tmp_path).stdout == f"{host} is offline\n"
    assert [pve.guest(vmid).status for vmid in (700, 701)] == ["stopped", "stopped"]
    assert run({}, "lab", "--state-dir", tmp_path, "host", host, "online").exit_code == 0
    assert [pve.guest(vmid).status for vmid in (700, 701)] == ["running", "stopped"]


def test_a_host_that_the_lab_lacks_is_refused_with_those_that_it_has(pve, tmp_path):
    message = error_of(run({}, "lab", "host", "pve 9/x", "offline", "--state-dir", tmp_path))
    assert f"no host 'pve 9/x'; there are {pve.spec.hosts[0].name}, " in message


def test_only_the_labs_own_token_changes_a_host(pve, tmp_path):
    with remote.offered(tmp_path, pve.env() | {"PROXMOX_SECRET": "wrong"}):
        result = run({}, "lab", "host", pve.spec.hosts[0].name, "offline", "--state-dir", tmp_path)
    assert "Authentication failed" in error_of(result)


@pytest.mark.parametrize("file", [None, b"", b"[]", b"{}", b"\xff"])
def test_without_a_running_lab_no_host_is_changed(tmp_path, file):
    if file is not None:
        (tmp_path / "simulator.json").write_bytes(file)
    result = run({}, "lab", "host", "pve1", "offline", "--state-dir", tmp_path)
    assert f"no simulated lab is running in {tmp_path}" in error_of(result)

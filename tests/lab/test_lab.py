"""What `capmox-py lab` refuses. tests/e2e drives a running one."""

import pytest

from tests.cli.builders import a_simulator, error_of, run


def test_a_simulated_lab_follows_no_secret_to_another_proxmox(rig):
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

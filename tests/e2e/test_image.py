import json
import subprocess
from pathlib import Path

from capmox_py.cli.labs.files import sample_cluster
from tests.lab.running import running_lab


def test_the_entrypoint_offers_the_controller(image):
    result = image.run(*image.config["Entrypoint"], "run", "--help")
    assert result.returncode == 0, result.stderr
    assert "--leader-elect" in result.stdout


def test_the_user_is_a_number_that_the_kubelet_can_tell_from_root(image):
    assert image.config["User"] == "65532:65532"
    assert image.run("id", "-u").stdout == "65532\n"


def test_the_lab_extra_is_left_out(image):
    names = ["capmox_py", "proxmoxer", "rattler", "trustme", "pytest"]
    script = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    assert image.run("python3", "-c", script).stdout == "capmox_py proxmoxer\n"


def test_the_controller_in_the_image_provisions_a_cluster_in_a_lab(image, tmp_path):
    with running_lab(tmp_path / "lab", "--no-controller") as lab:
        variables, mount = lab.variables(), tmp_path / "mount"
        mount.mkdir(mode=0o755)  # the image's user is not the owner
        (mount / "kubeconfig").write_text(lab.kubectl("config", "view", "--flatten"))
        (mount / "ca.pem").write_text(Path(variables["PROXMOX_CA_FILE"]).read_text())
        login = {name: variables[name] for name in ("PROXMOX_URL", "PROXMOX_TOKEN", "PROXMOX_SECRET")}
        options = [f"--env={name}={value}" for name, value in (login | {"PROXMOX_CA_FILE": "/lab/ca.pem"}).items()]
        arguments = [*image.config["Entrypoint"], "run", "--kubeconfig=/lab/kubeconfig", "--leader-elect"]
        command = image.command(*arguments, options=[*options, f"--volume={mount}:/lab:ro"])

        with (tmp_path / "controller.log").open("w") as log:
            controller = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            lab.kubectl("apply", "-f", "-", stdin=sample_cluster().replace("replicas: 5", "replicas: 1"))
            lab.until_provisioned(4)
            lab.kubectl("delete", "cluster", "sample")
            assert lab.machines() == []
        finally:
            controller.terminate()
            controller.wait(60)
    lines = (tmp_path / "controller.log").read_text().splitlines()
    assert "Provisioned" in {json.loads(line).get("reason") for line in lines if line.startswith("{")}

"""The two ways to try it out, as the manual gives them."""

import re
import subprocess
import sys
from pathlib import Path

from tests.docs.pages import PROJECT, blocks
from tests.lab.running import CAPMOX_PY, clean_env, processes_in, running_lab


def test_the_demo_shows_a_machine_wait_and_go_on_and_leaves_nothing(tmp_path):
    result = subprocess.run([*CAPMOX_PY, "demo"], env=clean_env(TMPDIR=str(tmp_path)), capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    first, second = result.stdout.split("pve4 comes out of maintenance")
    waiting = re.search(r"(\S+) waits: 0/4 hosts fit: 3 memory, 1 state", first)[1]
    assert all(re.search(rf"pve{n}\b.*: (needs 43008 MiB|is in HA maintenance)", first) for n in range(1, 5))
    assert re.search(rf"{waiting} +pve4 +[01] +\d+ +Provisioned +192\.0\.2\.\d+", second)
    assert " pve3 " not in second.split("pve3 is drained")[1]
    assert "No VM, disk or ISO is left" in second
    assert "\x1b" not in result.stdout
    assert (list(tmp_path.iterdir()), processes_in(tmp_path)) == ([], [])


def test_the_walk_through_the_lab(tmp_path):
    script = "".join(block for block in blocks(PROJECT / "docs/lab.md", "sh") if "kubectl" in block)
    command = ["bash", "-ec", script.replace("~/.local/state/capmox-py", str(tmp_path))]
    env = clean_env(PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin", HOME=str(tmp_path))

    with running_lab(tmp_path / "lab") as lab:
        assert "0/4 hosts fit" in subprocess.check_output(command, env=env, text=True, timeout=300)
        assert lab.machines() == []

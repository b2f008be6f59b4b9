"""Types the six commands of docs/first-cluster.md into a shell on a terminal, and answers `setup`'s questions.

Only the two example URLs are replaced. `clusterctl` is a script that hands its arguments and variables to the test.
"""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

from tests.docs.pages import PROJECT, blocks
from tests.images import a_qcow2, serving

SSH_KEY = "ssh-ed25519 AAAA quick-start"
_CLUSTERCTL = """
import json, os, pathlib, sys, time
folder = pathlib.Path(__file__).parent
(folder / "asking").write_text(json.dumps([sys.argv[1:], dict(os.environ)]))
(folder / "asking").rename(folder / "asked")
while not (folder / "answered").exists():
    time.sleep(0.05)
sys.stdout.write((folder / "answered").read_text())
(folder / "answered").unlink()
"""
# The terminal becomes the shell's own, as it is for a user: `setup` reads the password from /dev/tty.
_SHELL = ["setsid", "--ctty", "bash", "--norc", "-euo", "pipefail", "-c"]


def commands():
    [block] = [block for block in blocks(PROJECT / "docs/first-cluster.md", "sh") if "clusterctl init" in block]
    return block.replace("\\\n", "").splitlines()


def follow(folder, pve, programs, kubeconfig, clusterctl):
    """Returns what the terminal showed. `clusterctl` gets the arguments and the variables, and returns its stdout."""
    for name, text in {".ssh/id_ed25519.pub": SSH_KEY, "bin/clusterctl": f"#!{sys.executable}{_CLUSTERCTL}"}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    (folder / "kubernetes.qcow2").write_bytes(a_qcow2(20))
    path = os.pathsep.join(map(str, [folder / "bin", *programs, os.defpath]))
    env = {"PATH": path, "HOME": str(folder), "KUBECONFIG": str(kubeconfig), "TERM": "xterm", "LANG": "C.UTF-8"}
    with serving(folder) as images:
        script = "\n".join(commands()).replace("https://pve1.example.com:8006", pve.url)
        script = script.replace("https://images.example.com", images)
        assert not re.search(r"https?://(?!127\.0\.0\.1:)", script)
        answers = {"Certificates? [y/N]": "y", "Password of root@pam": pve.root_password}
        return _converse(script, folder, env, answers, clusterctl)


def _converse(script, folder, env, answers, clusterctl):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shell = subprocess.Popen([*_SHELL, script], cwd=folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    screen, asked = bytearray(), folder / "bin/asked"

    def attend():
        has_ended = shell.poll() is not None
        with suppress(BlockingIOError):
            while True:
                screen.extend(os.read(ours, 65536))
        for question in [question for question in answers if question.encode() in screen]:
            os.write(ours, f"{answers.pop(question)}\n".encode())
        if asked.exists():
            arguments, variables = json.loads(asked.read_text())
            (answer := asked.rename(asked.with_name("answering"))).write_text(clusterctl(arguments, variables))
            answer.rename(asked.with_name("answered"))
        return has_ended

    try:
        _until(attend)
    finally:
        if shell.poll() is None:
            os.killpg(shell.pid, signal.SIGKILL)
        os.close(ours)
        os.close(theirs)
    assert (shell.wait(), answers) == (0, {}), screen.decode()
    return screen.decode()


def _until(is_done):
    """Unlike `eventually`, it lets a failed assertion through."""
    deadline = time.monotonic() + 300
    while not is_done():
        assert time.monotonic() < deadline, "the commands hang"
        time.sleep(0.05)
